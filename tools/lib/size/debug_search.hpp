// Finds the symbols and line tables that were stripped from a binary, where debuggers would.
#pragma once

#include <map>

#include "binary/summary.hpp"

namespace tools::size {

class DebugSearch {
 public:
  // Each place is a debug file, or a folder such as a build folder or one with .build-id in it.
  explicit DebugSearch(std::vector<std::filesystem::path> places);

  // Empty if there is none. A file of another build is never taken.
  std::filesystem::path find(const std::filesystem::path& file, const BinarySummary& binary);

 private:
  std::vector<std::filesystem::path> places_;
  // The ELF files in those folders, each by its name and by what identifies its build.
  std::multimap<std::string, std::filesystem::path> by_key_;
};

}  // namespace tools::size
