// How a package was built, as far as its manifest and the cache tell.
#pragma once

#include <string>
#include <vector>

#include "package/package.hpp"

namespace tools {

// Whether two builds have the same project, sources, compiler, target and options. A withheld value matches
// any.
bool same_recipe(const Manifest& a, const Manifest& b);

// Names that recipe, with its instruction sets and toolchain, in the cache.
std::string recipe_key(const Manifest& manifest);

// Notes in the cache where the sources are, since a manifest names no folder, and that its settings are the
// user's own. `toolchain` may be empty.
void remember_recipe(const Manifest& manifest, const std::filesystem::path& source,
                     const std::filesystem::path& toolchain);

// The folder that was noted for the manifest's sources. Empty if there is none, or it is gone.
std::filesystem::path remembered_sources(const Manifest& manifest);

}  // namespace tools
