// A package's files, prepared for shipping to other people.
#pragma once

#include "archive/containers.hpp"
#include "package/package.hpp"

namespace tools::archive {

// The files, folders and links, with their modes, sorted by path. The manifest withholds the builder's
// settings, and debug information names none of `private_paths`. Throws Error for a file that would still
// give those away, and for one that no archive can hold.
Entries shipped_contents(const Package& package, const std::vector<std::filesystem::path>& private_paths);

}  // namespace tools::archive
