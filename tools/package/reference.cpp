#include "package/reference.hpp"

#include <algorithm>

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/layout.hpp"
#include "support/process.hpp"
#include "support/report.hpp"
#include "support/sha256.hpp"
#include "support/text.hpp"

namespace tools {
namespace {

constexpr const char* kAdvice = "Build one with cc-build --mode off, and name it with --reference";

// The manifest without what a selective build changes, and without what cannot change the code.
Manifest recipe_of(const Manifest& manifest) {
  Manifest recipe;
  recipe.project = manifest.project;
  recipe.sources = manifest.sources;
  recipe.target = manifest.target;
  recipe.compiler.id = manifest.compiler.id;
  recipe.compiler.version = manifest.compiler.version;
  recipe.options = manifest.options;
  std::erase_if(recipe.options, [](const auto& option) {
    return option.first.ends_with("_COMPILER_LAUNCHER") || option.first.ends_with("_COMPILER");
  });
  return recipe;
}

bool has_instruction_sets(const Manifest& reference, const Manifest& package) {
  return std::ranges::all_of(package.isa, [&](const std::string& isa) {
    return std::ranges::find(reference.isa, isa) != reference.isa.end();
  });
}

fs::path sources_note(const std::string& hash) { return layout::cache() / "sources" / sha256(hash); }

fs::path cached_reference(const Manifest& manifest) {
  Manifest key = recipe_of(manifest);
  key.isa = manifest.isa;
  key.toolchain = manifest.toolchain;
  return layout::cache() / "references" / sha256(manifest_text(key)).substr(0, 16);
}

// Empty for the sources that are installed with the tools.
fs::path find_sources(const Package& package, const Manifest& manifest) {
  if (package.has_runtime()) {
    const fs::path installed = manifest_path(layout::full_package());
    if (fs::exists(installed) && read_manifest(installed).sources == manifest.sources) return {};
  }
  const fs::path note_file = sources_note(manifest.sources);
  if (fs::exists(note_file) && fs::is_directory(read_file(note_file))) return read_file(note_file);
  fail("there is no full build to compare {} with: its sources ({} {}) are not on this machine. {}",
       package.root.string(), printable(manifest.project), printable(manifest.sources), kAdvice);
}

void build_reference(const Package& package, const Manifest& manifest, const fs::path& destination) {
  const fs::path sources = find_sources(package, manifest);
  const TemporaryFolder scratch(destination.parent_path());
  const fs::path built = scratch.path() / "package";
  std::vector<std::string> arguments = {layout::command("cc-build"), "--mode", "off", "-o", built};
  if (!sources.empty()) arguments.insert(arguments.end(), {"--source", sources});
  if (!manifest.isa.empty()) arguments.insert(arguments.end(), {"--isa", join(manifest.isa, ",")});
  for (const auto& [name, value] : manifest.options) arguments.push_back(fmt::format("-D{}={}", name, value));
  Environment compilers;
  if (manifest.toolchain.empty()) {
    if (!manifest.compiler.c.empty()) compilers["CC"] = manifest.compiler.c;
    if (!manifest.compiler.cxx.empty()) compilers["CXX"] = manifest.compiler.cxx;
  } else {
    write_file_atomically(scratch.path() / "toolchain.cmake", manifest.toolchain);
    arguments.insert(arguments.end(), {"--toolchain", scratch.path() / "toolchain.cmake"});
  }

  note("building a full {} with {} {} to compare with; it is kept in {}", printable(manifest.project),
       printable(manifest.compiler.id), printable(manifest.compiler.version), destination.string());
  const Exit exit =
      run_process({.arguments = arguments, .environment = compilers, .output_file = "/dev/null"});
  if (!exit.ok()) fail("cannot make a full build to compare with: cc-build {}. {}", exit.describe(), kAdvice);
  if (!same_recipe(read_manifest(manifest_path(built)), manifest)) {
    fail("cannot make a full build like {}: the sources or the compiler have changed since it was built. {}",
         package.root.string(), kAdvice);
  }
  fs::rename(built, destination);
}

}  // namespace

bool same_recipe(const Manifest& a, const Manifest& b) { return recipe_of(a) == recipe_of(b); }

Package find_reference(const Package& package, const fs::path& chosen) {
  if (!chosen.empty()) {
    Package reference = open_package(chosen);
    if (package.manifest && reference.manifest && !same_recipe(*package.manifest, *reference.manifest)) {
      warn("{} and {} differ in sources, compiler, target or options", package.root.string(),
           reference.root.string());
    }
    return reference;
  }
  if (!package.manifest) {
    if (!package.has_runtime()) {
      fail("{} has no manifest, so its full build is unknown. {}", package.root.string(), kAdvice);
    }
    return open_package(layout::full_package());
  }
  const Manifest& manifest = *package.manifest;
  if (package.has_runtime()) {
    Package installed = open_package(layout::full_package());
    if (installed.manifest && same_recipe(*installed.manifest, manifest) &&
        has_instruction_sets(*installed.manifest, manifest)) {
      return installed;
    }
  }
  const fs::path cached = cached_reference(manifest);
  const FileLock lock(cached.string() + ".lock");
  if (!fs::exists(cached)) build_reference(package, manifest, cached);
  return open_package(cached);
}

void remember_sources(const std::string& hash, const fs::path& folder) {
  write_file_if_changed(sources_note(hash), fs::canonical(folder).string());
}

}  // namespace tools
