#include "pipeline/extension.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "package/manifest.hpp"
#include "package/toolchains.hpp"
#include "package/trust.hpp"
#include "package/withheld.hpp"
#include "pipeline/options.hpp"
#include "stats/inputs.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/process.hpp"
#include "support/text.hpp"

namespace tools::build {
namespace {

bool is_output(const fs::path& manifest, const Order& order) {
  std::error_code missing;
  return fs::equivalent(manifest, manifest_path(order.output), missing);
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

bool has_own_target(const Order& order) {
  return !order.recipe.toolchain.empty() || is_given_anew(order, "CMAKE_TOOLCHAIN_FILE");
}

// The manifest without the settings that the order gives anew.
Manifest still_applying(Manifest earlier, const Order& order) {
  if (has_own_target(order)) earlier.toolchain.clear();
  if (has_own_target(order) || !order.recipe.isa.empty()) earlier.isa.clear();
  if (has_own_target(order) || !environment_variable("CC").empty() || !environment_variable("CXX").empty())
    earlier.compiler = {};
  std::erase_if(earlier.options, [&](const auto& option) { return is_given_anew(order, option.first); });
  return earlier;
}

// The first setting in which two packages differ, or null.
const char* disagreement(const Manifest& a, const Manifest& b) {
  if (a.toolchain != b.toolchain) return "targets";
  if (a.isa != b.isa) return "instruction sets";
  if (a.compiler.c != b.compiler.c || a.compiler.cxx != b.compiler.cxx) return "compilers";
  if (a.options != b.options) return "definitions or flags";
  const auto exports = [](const Manifest& manifest) {
    return manifest.choices.contains(kSymbolsKey) ? manifest.choices.at(kSymbolsKey) : Words();
  };
  return exports(a) != exports(b) ? "exports" : nullptr;
}

// The settings of packages that are given for another output. They may come from anyone.
Manifest common_settings(const std::vector<fs::path>& files, const Order& order) {
  Manifest common = still_applying(read_manifest(files[0]), order);
  for (const fs::path& file : files) {
    const Manifest whole = read_manifest(file);
    const Manifest earlier = still_applying(whole, order);
    if (const char* what = disagreement(common, earlier)) {
      fail(
          "{} and {} have different {}. Choose by giving that option, or take only their gates with "
          "cc-stats merge",
          files[0].string(), file.string(), what);
    }
    if (!untrusted_settings(whole).empty() && withheld_settings(earlier).empty()) {
      if (const Words untrusted = untrusted_settings(earlier); !untrusted.empty()) {
        fail(
            "{} names {}, which could run any program, and which cc-build was not given on this machine. "
            "Give it yourself, or take only the gates with cc-stats merge",
            file.string(), printable(join(untrusted, ", ")));
      }
    }
    std::erase_if(common.choices, [&](const auto& choice) {
      return !earlier.choices.contains(choice.first) || earlier.choices.at(choice.first) != choice.second;
    });
  }
  common.policy.clear();  // the stats pass it on
  return common;
}

}  // namespace

std::vector<fs::path> given_manifests(const Order& order) {
  std::vector<fs::path> files = order.stats.empty() ? order.stats : stats::find_files(order.stats);
  std::erase_if(
      files, [](const fs::path& file) { return file.extension() != ".json" || !fs::is_regular_file(file); });
  return files;
}

Order with_earlier_choices(Order order) {
  const std::vector<fs::path> files = given_manifests(order);
  if (files.empty()) return order;
  const auto own = std::ranges::find_if(files, [&](const fs::path& file) { return is_output(file, order); });
  const Manifest earlier =
      own != files.end() ? still_applying(read_manifest(*own), order) : common_settings(files, order);
  if (const std::vector<std::string> missing = withheld_settings(earlier); !missing.empty()) {
    fail("{} comes from an archive, which does not hold the values of its settings. Give them again: {}",
         (own != files.end() ? order.output : files[0]).string(), printable(join(missing, ", ")));
  }
  if (!has_own_target(order)) take_target(earlier, order.recipe);
  apply_choices(earlier.choices, order);
  if (order.rules.policy.empty()) order.rules.policy = earlier.policy;
  for (const auto& [name, value] : earlier.options)
    order.definitions.push_back(fmt::format("{}={}", name, value));
  return order;
}

}  // namespace tools::build
