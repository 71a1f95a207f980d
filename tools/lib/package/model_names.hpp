#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tools {

// A model's name is its file name, with as many parent folders as it takes to be unique. A name is relative
// and holds no "..", so it can name a file inside a folder of results.
std::vector<std::string> model_names(const std::vector<std::filesystem::path>& models);

}  // namespace tools
