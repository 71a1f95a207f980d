// Reading stats. Every function throws Error for bad input.
#pragma once

#include <filesystem>
#include <vector>

#include "stats/stats.hpp"

namespace tools::stats {

// A CSV file or a manifest, told apart by their contents.
Stats read_file(const std::filesystem::path& file, const Warn& warn);

// The union of files, packages, folders and globs. It holds one file in memory at a time.
Stats read_all(const std::vector<std::filesystem::path>& inputs, const Warn& warn);

}  // namespace tools::stats
