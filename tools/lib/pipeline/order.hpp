// An order is everything that one package is made from. It is filled in from the command line or
// whittle.json, and from the earlier manifest if a package is being extended.
#pragma once

#include "archive/archives.hpp"
#include "builder/project_kind.hpp"
#include "runner/workloads.hpp"
#include "size/check_size.hpp"

namespace tools::build {

// The workload that a package is for. Its gates are collected from this workload, and it is verified with it.
struct Purpose {
  ModelOptions models;
  std::vector<std::filesystem::path> cases;
  std::vector<std::string> command;
  std::optional<std::string> peer;  // the value of --peer; an empty string if it was given without one
  EarlierModels earlier;            // only verified, since their gates come with their package

  [[nodiscard]] bool empty() const { return models.models.empty() && cases.empty() && command.empty(); }
};

struct Order {
  std::vector<std::filesystem::path> stats;
  std::vector<std::filesystem::path> real_inputs;  // these join the models of `purpose`
  Purpose purpose;
  policy::Rules rules;
  bool unoptimized = false;
  bool allow_unverified = false;
  std::filesystem::path output;
  std::filesystem::path reference;
  Recipe recipe;
  std::vector<std::string> definitions;
  // These three become definitions for the runtime's CMake files.
  std::string api;
  std::string name;
  bool unwind_tables = false;
  archive::Request archives;
  // Size limits and reports, for a package of whittle.json. Such a package is measured even if it has no
  // model.
  size::SizeRequest limits;
  std::vector<std::filesystem::path> product_files;  // which count beside the package
  bool always_measures = false;
};

}  // namespace tools::build
