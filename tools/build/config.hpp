// whittle.json: several packages, described once.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace tools::build {

// Paths are resolved against the file's folder.
struct PackageConfig {
  std::string name;
  std::filesystem::path output{};
  std::vector<std::string> build_options{};     // for cc-build
  std::vector<std::string> size_options{};      // for cc-size
  std::vector<std::filesystem::path> inputs{};  // files and folders that the build reads
  std::vector<std::filesystem::path> stats{};
  std::optional<std::string> peer{};
  bool has_baseline = false;
};

// Throws Error, naming the package and the key.
std::vector<PackageConfig> read_config(const std::filesystem::path& file);

}  // namespace tools::build
