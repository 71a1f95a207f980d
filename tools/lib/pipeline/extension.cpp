#include "pipeline/extension.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "package/manifest.hpp"
#include "package/toolchains.hpp"
#include "package/withheld.hpp"
#include "pipeline/options.hpp"
#include "support/error.hpp"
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

// If the earlier package had the default instruction sets, --isa stays unset, so that the default of the
// machine that builds now applies.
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

bool defines(const Order& order, const std::string& name) {
  return std::ranges::any_of(order.definitions, [&](const std::string& definition) {
    return definition.substr(0, definition.find_first_of(":=")) == name;
  });
}

// `name` is that of a definition, or ENV{NAME}.
bool is_given_anew(const Order& order, const std::string& name) {
  const bool is_variable = name.starts_with("ENV{");
  const std::string variable = is_variable ? name.substr(4, name.size() - 5) : name;
  const bool from_environment = is_variable || name == "CMAKE_BUILD_TYPE" || name == "CMAKE_TOOLCHAIN_FILE";
  return defines(order, name) || (from_environment && !environment_variable(variable.c_str()).empty());
}

}  // namespace

Order with_earlier_choices(Order order) {
  if (!extends_its_output(order)) return order;
  Manifest earlier = read_manifest(manifest_path(order.output));
  const bool has_target = !order.recipe.toolchain.empty() || is_given_anew(order, "CMAKE_TOOLCHAIN_FILE");
  if (has_target) earlier.toolchain.clear();
  std::erase_if(earlier.options, [&](const auto& option) { return is_given_anew(order, option.first); });
  if (const std::vector<std::string> missing = withheld_settings(earlier); !missing.empty()) {
    fail("{} comes from an archive, which does not hold the values of its settings. Give them again: {}",
         order.output.string(), printable(join(missing, ", ")));
  }
  if (!has_target) take_target(earlier, order.recipe);
  apply_choices(earlier.choices, order);
  if (order.rules.policy.empty()) order.rules.policy = earlier.policy;
  for (const auto& [name, value] : earlier.options)
    order.definitions.push_back(fmt::format("{}={}", name, value));
  return order;
}

}  // namespace tools::build
