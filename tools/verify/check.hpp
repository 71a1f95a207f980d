// What cc-verify found, and its report.
#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compare/compare.hpp"

namespace tools {

// One comparison: of a model on one set of inputs, of a case, or of a command.
struct Check {
  std::string kind;  // "model", "case" or "command"
  std::string name;
  std::string isa{};
  std::string inputs{};
  std::string compared{};  // such as "2 outputs"; empty if the model only had to run
  std::optional<Tolerance> tolerance{};
  std::vector<std::string> errors{};
  std::vector<Difference> differences{};
  double weight = 1;                  // of a case
  std::set<std::string> operators{};  // of a case
  bool bad_input = false;  // the errors are the fault of the model, inputs or case, not of the package

  [[nodiscard]] bool ok() const { return errors.empty() && differences.empty(); }
};

using Checks = std::vector<Check>;

int exit_status(const Checks& checks);

void print_checks(const Checks& checks);

// `reference` is empty if there was no need for one.
void print_checks_json(const Checks& checks, const std::filesystem::path& package,
                       const std::filesystem::path& reference);

}  // namespace tools
