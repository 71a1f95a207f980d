#include "build/describe.hpp"

#include <algorithm>
#include <cctype>

#include "package/package.hpp"
#include "stats/reader.hpp"
#include "support/error.hpp"
#include "support/report.hpp"
#include "support/text.hpp"

namespace tools::build {
namespace {

// "b/c" for "/a/b/c" and 2.
std::string last_parts(const std::string& path, size_t count) {
  std::vector<std::string> parts = split(path, '/');
  std::erase(parts, "");
  parts.erase(parts.begin(), parts.end() - static_cast<ptrdiff_t>(std::min(count, parts.size())));
  return join(parts, "/");
}

// A model's file name, with parent folders only as far as they tell it from the others.
std::string model_name(const std::string& path, const std::vector<std::string>& all_paths) {
  size_t count = 1;
  for (const std::string& other : all_paths) {
    if (last_parts(other, SIZE_MAX) == last_parts(path, SIZE_MAX)) continue;
    while (last_parts(other, count) == last_parts(path, count)) ++count;
  }
  return last_parts(path, count);
}

std::vector<Manifest::Model> models_of(const stats::Stats& kept) {
  // Of a model's copies, the one chosen must not depend on their folders.
  std::vector<std::string> paths;
  for (const auto& [hash, model] : kept.models) {
    const auto chosen = std::ranges::min_element(model.paths, {},
                                                 [](const std::string& path) { return last_parts(path, 1); });
    paths.push_back(chosen == model.paths.end() ? "" : *chosen);
  }
  std::vector<Manifest::Model> models;
  for (const auto& [hash, model] : kept.models) {
    GateSet needs;
    for (const stats::Gate& gate : model.needs) needs[gate.domain].insert(gate.name);
    models.push_back({.name = model_name(paths[models.size()], paths), .sha256 = hash, .needs = needs});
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
