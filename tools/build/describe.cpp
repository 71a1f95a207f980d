#include "build/describe.hpp"

#include <algorithm>
#include <cctype>

#include "package/model_names.hpp"
#include "package/package.hpp"
#include "stats/reader.hpp"
#include "support/error.hpp"
#include "support/report.hpp"

namespace tools::build {
namespace {

std::vector<Manifest::Model> models_of(const stats::Stats& kept) {
  std::vector<fs::path> paths;
  for (const auto& [hash, model] : kept.models) {
    // Which of a model's copies names it must not depend on their folders, nor a name on our own folder.
    const auto chosen =
        std::ranges::min_element(model.paths, {}, [](const fs::path& path) { return path.filename(); });
    paths.push_back(fs::path("/") / (chosen == model.paths.end() ? hash : *chosen));
  }
  const std::vector<std::string> names = model_names(paths);
  std::vector<Manifest::Model> models;
  for (const auto& [hash, model] : kept.models) {
    GateSet needs;
    for (const stats::Gate& gate : model.needs) needs[gate.domain].insert(gate.name);
    models.push_back({.name = names[models.size()], .sha256 = hash, .needs = needs});
  }
  return models;
}

void add_gates(const Built& built, Manifest& manifest) {
  stats::Stats kept;
  for (const GatedProject& project : built.projects) {
    kept.merge(stats::read_file(fs::path(project.at("generated")) / "kept.csv",
                                [](const std::string& message) { warn("{}", message); }));
  }
  for (const auto& [gate, timing] : kept.gates) manifest.gates[gate.domain].insert(gate.name);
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
  manifest.compiler = {.id = project.at("compiler_id"),
                       .version = project.at("compiler_version"),
                       .c = fs::path(project.at("c_compiler")).filename(),
                       .cxx = fs::path(project.at("cxx_compiler")).filename()};
  manifest.isa = built.isa;
  manifest.options = manifest_options(recipe);
  if (!recipe.toolchain.empty()) manifest.toolchain = read_file(recipe.toolchain);
  if (recipe.mode == "on") add_gates(built, manifest);
  for (const Binary& binary : find_binaries(built.package)) {
    manifest.sizes[binary.path] = fs::file_size(built.package / binary.path);
  }
  if (manifest.sizes.empty())
    fail("{} installs no library in lib/ and no program in bin/", recipe.source.string());
  return manifest;
}

}  // namespace tools::build
