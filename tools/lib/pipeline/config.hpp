// Reads whittle.json, which describes several packages.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "pipeline/make_package.hpp"

namespace tools::build {

// Paths are resolved against the file's folder.
struct PackageConfig {
  std::string name;
  Order order{};
};

// Throws Error, naming the package and the key. With `has_other_baselines`, a package need not name its own.
std::vector<PackageConfig> read_config(const std::filesystem::path& file, bool has_other_baselines);

}  // namespace tools::build
