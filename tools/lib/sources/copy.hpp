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
// Holds the value of --cmake-dir, if there was one.
constexpr const char* kCmakeDirFile = "whittle-cmake-dir.txt";
// Holds those files of the build folder's _deps/ that have gates. FetchContent puts dependencies there.
constexpr const char* kFetchedFolder = "whittle-deps";
inline constexpr std::array kAddedFiles = {kGateMapFile,  kGateRowsFile,  kOriginLink,
                                           kCmakeDirFile, kFetchedFolder, "whittle-files.txt"};

// The folder of the top CMakeLists.txt, relative to `source`, and empty if that is `source` itself. `given`
// is the value of --cmake-dir; an annotated copy remembers its own. Throws Error if there is no such file.
std::filesystem::path cmake_dir_of(const std::filesystem::path& source, const std::filesystem::path& given);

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
