// A package's recipe is how it was built. These functions work from its manifest and from notes in the cache.
#pragma once

#include <string>
#include <vector>

#include "package/package.hpp"

namespace tools {

// Whether two builds have the same project, sources, compiler, target and options. A withheld value matches
// any.
bool same_recipe(const Manifest& a, const Manifest& b);

// A cache key for the manifest's recipe, including its instruction sets and toolchain.
std::string recipe_key(const Manifest& manifest);

// Notes in the cache where the sources are, since a manifest holds no paths, and that the user chose these
// settings, so they can be trusted. `toolchain` may be empty.
void remember_recipe(const Manifest& manifest, const std::filesystem::path& source,
                     const std::filesystem::path& toolchain);

// The folder that was noted for the manifest's sources. Empty if there is none, or it is gone.
std::filesystem::path remembered_sources(const Manifest& manifest);

}  // namespace tools
