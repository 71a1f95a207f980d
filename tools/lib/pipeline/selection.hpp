// The stats that a package is built from: those given, and those that its workload records.
#pragma once

#include "package/stand_in.hpp"
#include "pipeline/make_package.hpp"

namespace tools::build {

struct Selection {
  std::vector<std::filesystem::path> files;
  std::vector<std::filesystem::path> for_cases;
  Displacement displaced{};  // by the command
};

// `given` are the user's stats files. New ones go to `scratch`, which is in the cache. Throws Error.
Selection select(const Order& order, const Recipe& recipe, const std::vector<std::filesystem::path>& given,
                 const std::filesystem::path& scratch);

}  // namespace tools::build
