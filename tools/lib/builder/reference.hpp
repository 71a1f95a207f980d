// The full build that a package is compared with.
#pragma once

#include <filesystem>

#include "package/package.hpp"

namespace tools {

// Opens `chosen` if it is not empty. Otherwise takes the full build installed with the tools, if that has the
// package's recipe and instruction sets, or else a matching one that cc-build makes in the cache.
Package find_reference(const Package& package, const std::filesystem::path& chosen);

}  // namespace tools
