// The full build that a package is compared with.
#pragma once

#include <filesystem>
#include <string>

#include "package/package.hpp"

namespace tools {

// Whether two builds have the same project, sources, compiler, target and options.
bool same_recipe(const Manifest& a, const Manifest& b);

// Opens `chosen` if it is not empty. Otherwise takes the full build installed with the tools, if that has the
// package's recipe and instruction sets, or else a matching one from the cache, which cc-build makes once.
Package find_reference(const Package& package, const std::filesystem::path& chosen);

// Notes in the cache where the sources with this hash are, since a manifest names no folder.
void remember_sources(const std::string& hash, const std::filesystem::path& folder);

}  // namespace tools
