// Asking ccache for each of the runtime's objects takes longer than the rest of a build. So its build folder
// keeps them for as long as all that they were made from, and they themselves, have the same contents.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tools::build {

// A hash and a name for each of Whittle's sources, each object in a folder that Ninja has built, and each
// file that the compiler read for those. The gates' headers do not count: only we write them, so Ninja sees
// each change. Sorted.
std::vector<std::string> object_inputs(const std::filesystem::path& binary_dir);

}  // namespace tools::build
