// One run of cc-build: collect, build, verify, archive, publish.
#pragma once

#include "archive/archives.hpp"
#include "build/recipe.hpp"
#include "build/workload.hpp"
#include "policy/policy.hpp"

namespace tools::build {

struct Order {
  std::vector<std::filesystem::path> stats;
  Workload workload;
  policy::Rules rules;
  bool unoptimized = false;
  std::filesystem::path output;
  std::filesystem::path reference;
  Recipe recipe;
  std::vector<std::string> definitions;
  archive::Request archives;
};

// Prints the report and returns the exit status.
int make_package(const Order& order, bool json);

}  // namespace tools::build
