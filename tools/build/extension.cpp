#include "build/extension.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "package/manifest.hpp"
#include "package/toolchains.hpp"
#include "support/files.hpp"
#include "support/process.hpp"
#include "support/text.hpp"

namespace tools::build {
namespace {

bool extends_its_output(const Order& order) {
  const fs::path manifest = manifest_path(order.output);
  return fs::exists(manifest) && std::ranges::any_of(order.stats, [&](const fs::path& given) {
           std::error_code is_a_glob;
           return fs::equivalent(given, order.output, is_a_glob) ||
                  fs::equivalent(given, manifest, is_a_glob);
         });
}

// Spelling out the default would mean another build folder, and compiling everything again.
bool has_default_isa(const Manifest& earlier) {
  const std::optional<Manifest> full = installed_full_build();
  return full && full->isa == earlier.isa;
}

void take_target(const Manifest& earlier, Recipe& recipe) {
  if (recipe.isa.empty() && !has_default_isa(earlier)) recipe.isa = join(earlier.isa, ",");
  if (!earlier.toolchain.empty()) {
    recipe.toolchain = toolchain_file(earlier);
  } else if (environment_variable("CC").empty() && environment_variable("CXX").empty()) {
    use_compilers(earlier.compiler, recipe);
  }
}

}  // namespace

Order with_earlier_choices(Order order) {
  if (!extends_its_output(order)) return order;
  const Manifest earlier = read_manifest(manifest_path(order.output));
  if (order.recipe.toolchain.empty()) take_target(earlier, order.recipe);
  if (order.rules.policy.empty()) order.rules.policy = earlier.policy;
  // The last definition of a name counts.
  for (const auto& [name, value] : earlier.options) {
    const bool set_anew =
        name.starts_with("ENV{") && !environment_variable(name.substr(4, name.size() - 5).c_str()).empty();
    if (!set_anew) order.definitions.insert(order.definitions.begin(), fmt::format("{}={}", name, value));
  }
  return order;
}

}  // namespace tools::build
