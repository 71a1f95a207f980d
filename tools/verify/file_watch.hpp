// Finds the files that a command writes, by looking before and after.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace tools {

// Watches the working folder, apart from hidden folders, and whatever one of the arguments names.
class FileWatch {
 public:
  FileWatch(const std::vector<std::string>& arguments, std::filesystem::path ignored_folder);

  // Regular files that were created or written since the constructor ran, sorted. Those in the working folder
  // are relative to it.
  [[nodiscard]] std::vector<std::filesystem::path> written_files() const;

 private:
  using Stamp = std::array<int64_t, 4>;
  using Snapshot = std::map<std::filesystem::path, Stamp>;

  [[nodiscard]] Snapshot take_snapshot() const;
  void add_folder(const std::filesystem::path& folder, Snapshot& snapshot) const;

  std::vector<std::filesystem::path> roots_;
  std::filesystem::path ignored_folder_;
  Snapshot before_;
};

}  // namespace tools
