// gcc's link-time optimization runs constructors in another order than a plain link does, and reorders the
// tables that linkers gather from named sections. Programs come to depend on both.
#pragma once

#include <filesystem>
#include <vector>

namespace tools {

// What the names of the hidden sections start with.
constexpr const char* kHiddenLtoSections = ".gnu.old_";

// In an object file or a static archive, hides the intermediate code of each object that has such a
// constructor or table, so that linkers take its machine code. The file keeps its size and its time.
void keep_link_order(const std::filesystem::path& file);

// Writes an archive's members into the folder, and returns their files in its order. Names may repeat.
std::vector<std::filesystem::path> unpack_members(const std::filesystem::path& archive,
                                                  const std::filesystem::path& folder);

}  // namespace tools
