// Folders in the layout of ONNX's backend tests.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tools {

// The format version of a case's meta.json.
constexpr int kCaseFormat = 1;

struct CaseFolder {
  std::string name;
  std::filesystem::path folder;
};

// Each of `folders` is a case, or holds cases at any depth outside hidden folders, also behind links. Throws
// Error if one has none, or has a broken link or a case without its model.
std::vector<CaseFolder> find_cases(const std::vector<std::filesystem::path>& folders);

}  // namespace tools
