// The files PREFIX.pid*.csv.
#pragma once

#include <filesystem>
#include <set>

#include "stats/stats.hpp"

namespace tools {

using FileSet = std::set<std::filesystem::path>;

FileSet find_stats_files(const std::filesystem::path& prefix);

// The union of the files. Throws Error if one is damaged, or is marked as lacking gates.
stats::Stats read_stats_files(const FileSet& files);

// Writes a new file under the prefix, and returns its name.
std::filesystem::path add_stats_file(const stats::Stats& recorded, const std::filesystem::path& prefix);

// Gives files that were collected under `draft_prefix` their names under `prefix`, which is on the same file
// system. No file is overwritten.
FileSet publish_stats_files(const std::filesystem::path& draft_prefix, const std::filesystem::path& prefix);

}  // namespace tools
