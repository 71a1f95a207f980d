// gcc's link-time optimization runs constructors in another order than a plain link does, and reorders the
// tables that linkers gather from named sections. Programs come to depend on both.
#pragma once

#include <filesystem>
#include <vector>

namespace tools {

// What the names of the hidden sections start with.
constexpr const char* kHiddenLtoSections = ".gnu.old_";

// Takes a project's object files and static archives. Hides the intermediate code of each object whose order
// may count, so that linkers take its machine code. The files keep their sizes and times.
void keep_link_order(const std::vector<std::filesystem::path>& files);

// Writes an archive's members into the folder, and returns their files in its order. Names may repeat.
std::vector<std::filesystem::path> unpack_members(const std::filesystem::path& archive,
                                                  const std::filesystem::path& folder);

}  // namespace tools
