// Puts a package in the place of an earlier one. Each package lists what cc-build wrote in it; any other file
// belongs to the user and is kept.
#pragma once

#include <filesystem>

namespace tools::build {

// Throws Error unless the path is free, a folder with no files or an earlier package.
void check_destination(const std::filesystem::path& destination);

// Copies the folder `package`. The destination changes at once and as a whole, unless it cannot be renamed,
// as for a mount point or the current folder: then each file changes at once.
void publish(const std::filesystem::path& package, const std::filesystem::path& destination);

}  // namespace tools::build
