#include "package/withheld.hpp"

#include <algorithm>

#include "support/files.hpp"
#include "support/layout.hpp"

namespace tools {
namespace {

// Whether both the option and its value are standard CMake words, and so reveal nothing.
bool is_public(const std::string& name, const std::string& value) {
  static const std::set<std::string> kNames = {"BUILD_SHARED_LIBS", "BUILD_TESTING", "CMAKE_BUILD_TYPE",
                                               "CMAKE_INTERPROCEDURAL_OPTIMIZATION",
                                               "CMAKE_POSITION_INDEPENDENT_CODE"};
  static const std::set<std::string> kValues = {
      "Debug", "MinSizeRel", "Release", "RelWithDebInfo", "ON", "OFF", "TRUE", "FALSE", "1", "0"};
  return (kNames.contains(name) && kValues.contains(value)) || is_runtime_option(name, value);
}

bool comes_with_whittle(const std::string& toolchain) {
  const fs::path folder = layout::sources() / "cmake_modules/toolchains";
  return std::ranges::any_of(files_under(folder),
                             [&](const fs::path& name) { return read_file(folder / name) == toolchain; });
}

std::string without_folder(const std::string& path) { return fs::path(path).filename(); }

}  // namespace

Manifest shareable_manifest(const Manifest& manifest) {
  Manifest shared;
  shared.project = manifest.project;
  shared.sources = manifest.sources;
  shared.id = manifest.id;
  shared.mode = manifest.mode;
  shared.target = manifest.target;
  shared.compiler.id = manifest.compiler.id;
  shared.compiler.version = manifest.compiler.version;
  shared.compiler.c = without_folder(manifest.compiler.c);
  shared.compiler.cxx = without_folder(manifest.compiler.cxx);
  shared.isa = manifest.isa;
  shared.isa_unused = manifest.isa_unused;
  shared.unoptimized = manifest.unoptimized;
  shared.policy = manifest.policy;
  shared.choices = manifest.choices;
  shared.gates = manifest.gates;
  shared.replaces = manifest.replaces;
  shared.sizes = manifest.sizes;
  shared.unverified = manifest.unverified;
  for (const auto& [name, value] : manifest.options)
    shared.options[name] = is_public(name, value) ? value : kWithheld;
  if (!manifest.toolchain.empty())
    shared.toolchain = comes_with_whittle(manifest.toolchain) ? manifest.toolchain : kWithheld;
  for (Manifest::Model model : manifest.models) {
    model.name = without_folder(model.name);
    shared.models.push_back(std::move(model));
  }
  return shared;
}

std::vector<std::string> withheld_settings(const Manifest& manifest) {
  std::vector<std::string> settings;
  for (const auto& [name, value] : manifest.options) {
    if (value != kWithheld) continue;
    settings.push_back(name.starts_with("ENV{") ? name.substr(4, name.size() - 5) : "-D" + name);
  }
  if (manifest.toolchain == kWithheld) settings.emplace_back("--toolchain");
  return settings;
}

}  // namespace tools
