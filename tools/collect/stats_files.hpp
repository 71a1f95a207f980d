// The files PREFIX.pid*.csv.
#pragma once

#include <filesystem>
#include <set>

namespace tools {

using FileSet = std::set<std::filesystem::path>;

FileSet find_stats_files(const std::filesystem::path& prefix);

// The number of distinct gates in the files.
size_t count_gates(const FileSet& files);

// Gives files that were collected under `draft_prefix` their names under `prefix`, which is on the same file
// system. No file is overwritten.
FileSet publish_stats_files(const std::filesystem::path& draft_prefix, const std::filesystem::path& prefix);

}  // namespace tools
