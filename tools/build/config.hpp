// whittle.json: several packages, described once.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "build/make_package.hpp"

namespace tools::build {

// Paths are resolved against the file's folder.
struct PackageConfig {
  std::string name;
  Order order{};  // it has a gate
  bool has_baseline = false;
};

// Throws Error, naming the package and the key.
std::vector<PackageConfig> read_config(const std::filesystem::path& file);

}  // namespace tools::build
