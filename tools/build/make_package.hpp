// One run of cc-build: collect, build, verify, archive, publish.
#pragma once

#include <nlohmann/json.hpp>

#include "archive/archives.hpp"
#include "build/recipe.hpp"
#include "build/workload.hpp"
#include "policy/policy.hpp"
#include "support/report.hpp"

namespace tools::build {

// What cc-size must accept before a package is written.
struct SizeGate {
  std::vector<std::string> options;
  bool has_limit = false;  // a budget or a baseline
};

struct Order {
  std::vector<std::filesystem::path> stats;
  Workload workload;
  policy::Rules rules;
  bool unoptimized = false;
  bool allow_unverified = false;
  std::filesystem::path output;
  std::filesystem::path reference;
  Recipe recipe;
  std::vector<std::string> definitions;
  archive::Request archives;
  std::optional<SizeGate> gate;
};

struct Outcome {
  int status;
  Json report;
};

// Prints a report unless `json`, without which the returned one is incomplete. Throws Error.
Outcome make_package(const Order& given, bool json);

}  // namespace tools::build
