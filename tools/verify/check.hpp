// What cc-verify found, and its report.
#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compare/compare.hpp"
#include "runner/peer.hpp"

namespace tools {

constexpr const char* kFullBuild = "the full build";

// Where a model's values start to differ from the peer's.
struct Divergence {
  std::string op{};  // empty if no node can be named
  std::string node{};
  std::string value{};
  std::string message;  // may have several lines
};

// One comparison: of a model on one set of inputs, of a case, or of a command.
struct Check {
  std::string kind;  // "model", "case", "command" or "peer"
  std::string name;
  std::string isa{};
  std::string inputs{};
  std::string against{};   // what the results were compared with, if anything
  std::string compared{};  // such as "2 outputs"; empty if the model only had to run
  std::optional<Tolerance> tolerance{};
  bool by_range = false;  // instead of a tolerance, each output had one of its own
  std::vector<std::string> errors{};
  std::vector<Difference> differences{};
  std::optional<Divergence> divergence{};
  std::vector<std::string> not_compared{};  // outputs that depend on random operators
  // Outputs that differ only by enlarged rounding errors, and the values where the model was cut to show it.
  std::vector<std::string> explained{};
  std::vector<std::string> explained_at{};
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
                       const std::filesystem::path& reference, const std::optional<Peer>& peer);

}  // namespace tools
