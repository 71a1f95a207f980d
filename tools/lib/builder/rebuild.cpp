#include "builder/rebuild.hpp"

#include <algorithm>
#include <cctype>

#include "builder/stage.hpp"
#include "package/recipes.hpp"
#include "package/toolchains.hpp"
#include "package/trust.hpp"
#include "package/withheld.hpp"
#include "support/error.hpp"
#include "support/layout.hpp"
#include "support/report.hpp"
#include "support/text.hpp"

namespace tools {

Rebuild::Rebuild(const Package& package) {
  if (!package.manifest) fail("it has no manifest");
  manifest_ = *package.manifest;
  if (const std::vector<std::string> withheld = withheld_settings(manifest_); !withheld.empty())
    fail("its manifest withholds {}", printable(join(withheld, ", ")));
  if (const std::vector<std::string> untrusted = untrusted_settings(manifest_); !untrusted.empty()) {
    fail(
        "its manifest names {}, which could run any program, and which cc-build was not given on this "
        "machine",
        printable(join(untrusted, ", ")));
  }
  for (const std::string& isa : manifest_.isa) {
    if (!std::ranges::all_of(isa, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; }))
      fail("'{}' in its manifest is no instruction set", printable(isa));
  }
  if (package.has_runtime()) {
    const fs::path installed = manifest_path(layout::full_package());
    if (fs::exists(installed) && read_manifest(installed).sources == manifest_.sources) return;
  }
  sources_ = remembered_sources(manifest_);
  if (sources_.empty())
    fail("its sources ({} {}) are not on this machine", printable(manifest_.project),
         printable(manifest_.sources));
}

void Rebuild::run(const std::vector<fs::path>& stats_files, const fs::path& destination) const {
  build::Recipe recipe;
  recipe.mode = stats_files.empty() ? "off" : "on";
  recipe.source = sources_;
  recipe.isa = join(manifest_.isa, ",");
  if (manifest_.choices.contains(build::kSymbolsKey))
    recipe.users.symbols = manifest_.choices.at(build::kSymbolsKey);
  std::vector<std::string> definitions;
  for (const auto& [name, value] : manifest_.options)
    definitions.push_back(fmt::format("{}={}", name, value));
  // The manifest says what the package was built with, so the current environment must have no effect.
  Environment overrides = {{"CFLAGS", ""},
                           {"CXXFLAGS", ""},
                           {"LDFLAGS", ""},
                           {"CMAKE_TOOLCHAIN_FILE", ""},
                           {"CMAKE_BUILD_TYPE", ""}};
  if (manifest_.toolchain.empty()) {
    if (!manifest_.compiler.c.empty()) overrides["CC"] = manifest_.compiler.c;
    if (!manifest_.compiler.cxx.empty()) overrides["CXX"] = manifest_.compiler.cxx;
  } else {
    recipe.toolchain = toolchain_file(manifest_);
  }
  recipe = build::complete_recipe(recipe, definitions, overrides);
  policy::Rules rules;
  rules.policy = manifest_.policy;
  const Silence silence;
  const build::Staged built =
      build::stage(recipe, recipe.kind->choose_gates(recipe, rules, stats_files), destination);
  if (!same_recipe(built.manifest, manifest_))
    fail("the sources or the compiler have changed since it was built");
}

}  // namespace tools
