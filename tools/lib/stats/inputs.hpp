#pragma once

#include <filesystem>
#include <functional>
#include <vector>

namespace tools::stats {

// The files that the inputs name, sorted and each once. An input is a file, a package, a folder of *.csv or
// a glob. Throws Error if there is no input, or one names nothing.
std::vector<std::filesystem::path> find_files(const std::vector<std::filesystem::path>& inputs);

// Visits the files of find_files() in no particular order, without building a list.
using VisitFile = std::function<void(const std::filesystem::path& file)>;
void for_each_file(const std::vector<std::filesystem::path>& inputs, const VisitFile& visit);

}  // namespace tools::stats
