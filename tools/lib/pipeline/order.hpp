// All that one package is made from. The command line, whittle.json and an earlier manifest each fill one in.
#pragma once

#include "archive/archives.hpp"
#include "builder/project_kind.hpp"
#include "runner/workloads.hpp"
#include "size/check_size.hpp"

namespace tools::build {

// What a package is for: it is collected from this, and verified with it.
struct Purpose {
  ModelOptions models;
  std::vector<std::filesystem::path> cases;
  std::vector<std::string> command;
  std::optional<std::string> peer;  // what --peer names, which may be nothing

  [[nodiscard]] bool empty() const { return models.models.empty() && cases.empty() && command.empty(); }
};

struct Order {
  std::vector<std::filesystem::path> stats;
  Purpose purpose;
  policy::Rules rules;
  bool unoptimized = false;
  bool allow_unverified = false;
  std::filesystem::path output;
  std::filesystem::path reference;
  Recipe recipe;
  std::vector<std::string> definitions;
  archive::Request archives;
  // The limits and reports of a package of whittle.json, whose size is checked even if it has no model.
  size::SizeRequest limits;
  bool always_measures = false;
};

}  // namespace tools::build
