// Copying a project's tree.
#pragma once

#include <array>
#include <filesystem>
#include <vector>

namespace tools::sources {

// What cc-annotate adds at the top of its copy.
constexpr const char* kGateMapFile = "whittle-gates.json";
constexpr const char* kGateRowsFile = "whittle-gates.inc";
constexpr const char* kOriginLink = ".whittle-origin";
inline constexpr std::array kAddedFiles = {kGateMapFile, kGateRowsFile, kOriginLink, "whittle-files.txt"};

// Both paths are absolute and normal.
bool is_within(const std::filesystem::path& path, const std::filesystem::path& folder);

// Keeps files' modes and times. Leaves out version control, build folders, annotated copies, Whittle's cache
// and the folders in `left_out`. A link that leads out of the tree becomes a copy, so nothing that is written
// into the copy reaches the original. Returns the folders that it made, relative to `copy`.
std::vector<std::filesystem::path> copy_tree(const std::filesystem::path& tree,
                                             const std::filesystem::path& copy,
                                             const std::vector<std::filesystem::path>& left_out = {});

// The tree that an annotated copy was made from, if that is still there. Otherwise `source` itself.
// Canonical.
std::filesystem::path origin_of(const std::filesystem::path& source);

}  // namespace tools::sources
