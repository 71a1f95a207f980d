#include "builder/reference.hpp"

#include <algorithm>

#include "builder/rebuild.hpp"
#include "package/recipes.hpp"
#include "support/cache_entries.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/layout.hpp"
#include "support/report.hpp"
#include "support/text.hpp"

namespace tools {
namespace {

constexpr const char* kAdvice = "Build one with cc-build --mode off, and name it with --reference";

bool has_instruction_sets(const Manifest& reference, const Manifest& package) {
  return std::ranges::all_of(package.isa, [&](const std::string& isa) {
    return std::ranges::find(reference.isa, isa) != reference.isa.end();
  });
}

// Whether the recipes match. The source hash of an annotated copy is "ORIGINAL-COPY", of which only the first
// part can equal that of a full build. A copy whose original is unknown matches any.
bool is_like(const Manifest& package, Manifest reference) {
  const auto original = [](const std::string& hash) { return hash.substr(0, hash.find('-')); };
  const bool knows_original = package.sources.find('-') != std::string::npos;
  if (knows_original ? original(package.sources) == original(reference.sources) : !package.policy.empty())
    reference.sources = package.sources;
  return same_recipe(package, reference);
}

// The full build is rebuilt every time, because only a build can tell what it depends on; ccache keeps that
// cheap. An identical earlier result is left in place, since another command may be running it.
void build_reference(const Package& package, const fs::path& destination) {
  const Manifest& manifest = package.manifest.value();
  const TemporaryFolder scratch(destination.parent_path());
  try {
    const Rebuild rebuild(package);
    note("building a full {} with {} {} to compare with; it is kept in {}", printable(manifest.project),
         printable(manifest.compiler.id), printable(manifest.compiler.version), destination.string());
    rebuild.run({}, scratch.path() / "package");
  } catch (const Error& error) {
    fail("there is no full build to compare {} with: {}. {}", package.root.string(), error.what(), kAdvice);
  }
  if (fs::exists(destination)) {
    if (file_hashes(destination) == file_hashes(scratch.path() / "package")) return;
    fs::rename(destination, scratch.path() / "stale");
  }
  fs::rename(scratch.path() / "package", destination);
}

}  // namespace

Package find_reference(const Package& package, const fs::path& chosen) {
  if (!chosen.empty()) {
    Package reference = open_package(chosen);
    if (package.manifest && reference.manifest && !is_like(*package.manifest, *reference.manifest)) {
      warn("{} and {} differ in sources, compiler, target or options", package.root.string(),
           reference.root.string());
    }
    return reference;
  }
  if (!package.manifest) {
    if (!package.has_runtime()) {
      fail("{} has no manifest, so its full build is unknown. {}", package.root.string(), kAdvice);
    }
    return open_package(layout::full_package(package.stands_in()));
  }
  const Manifest& manifest = *package.manifest;
  if (package.has_runtime()) {
    Package installed = open_package(layout::full_package(package.stands_in()));
    if (installed.manifest && same_recipe(*installed.manifest, manifest) &&
        has_instruction_sets(*installed.manifest, manifest)) {
      return installed;
    }
  }
  const fs::path cached = held(layout::cache() / "references" / recipe_key(manifest));
  const FileLock lock(cached.string() + ".lock");
  build_reference(package, cached);
  return open_package(cached);
}

}  // namespace tools
