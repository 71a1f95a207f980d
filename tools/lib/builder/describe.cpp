#include "builder/describe.hpp"

#include <cctype>

#include "package/gates.hpp"
#include "package/package.hpp"
#include "support/error.hpp"

namespace tools::build {
namespace {

void add_gates(const Built& built, Manifest& manifest) {
  stats::Stats kept;
  for (const GatedProject& project : built.projects)
    kept.merge(read_stats({fs::path(project.at("generated")) / "kept.csv"}));
  manifest.gates = by_domain(gates_of(kept));
  manifest.unoptimized = by_domain(kept.unoptimized);
  manifest.models = models_of(kept);
}

}  // namespace

Manifest describe(const Recipe& recipe, const Built& built) {
  const GatedProject& project = built.projects.front();
  Manifest manifest;
  manifest.project = project.at("project");
  manifest.sources = project.at("sources");
  manifest.mode = recipe.mode;
  for (const unsigned char c : project.at("processor") + '-' + project.at("system")) {
    manifest.target += static_cast<char>(std::tolower(c));
  }
  if (!project.at("target").empty()) manifest.target = project.at("target");
  manifest.compiler = {.id = project.at("compiler_id"),
                       .version = project.at("compiler_version"),
                       .c = fs::path(project.at("c_compiler")).filename(),
                       .cxx = fs::path(project.at("cxx_compiler")).filename()};
  manifest.isa = built.isa;
  manifest.isa_unused = built.isa_unused;
  manifest.id = built.id;
  manifest.options = manifest_options(recipe);
  if (!recipe.toolchain.empty()) manifest.toolchain = read_file(recipe.toolchain);
  if (recipe.mode == "on" && recipe.kind->calls_selective_build()) add_gates(built, manifest);
  for (const Binary& binary : find_binaries(built.package)) {
    manifest.sizes[binary.path] = fs::file_size(built.package / binary.path);
  }
  if (manifest.sizes.empty())
    fail("{} installs no library in lib/ and no program in bin/", recipe.source.string());
  return manifest;
}

}  // namespace tools::build
