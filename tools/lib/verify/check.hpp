// The types that describe what is verified and what was found, and the report that prints them.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compare/compare.hpp"
#include "package/package.hpp"
#include "runner/peer.hpp"
#include "support/report.hpp"

namespace tools {

constexpr const char* kFullBuild = "the full build";

struct Workload;

struct Subject {
  Package package;
  std::string library{};   // the static library that `package` was linked from; empty for the original
  std::string only_isa{};  // if set, models are compared with the full build in no other instruction set
};

// What is verified: first the package itself, then a copy linked from its static library, if it has one.
using Subjects = std::vector<Subject>;

// From best to worst.
enum class Verdict : uint8_t { kPass, kInDoubt, kFail };

// Where a model's values start to differ from the peer's.
struct Divergence {
  std::string op{};  // empty if no node can be named
  std::string node{};
  std::string value{};
  std::string message;  // may have several lines
};

// One comparison: of a model on one set of inputs, of a case, or of a command.
struct Check {
  std::string kind;  // "model", "case", "command", "peer" or "package"
  std::string name;
  std::string isa{};
  std::string inputs{};
  std::string against{};   // what the results were compared with, if anything
  std::string compared{};  // such as "2 outputs"; empty if the model only had to run
  std::optional<Tolerance> tolerance{};
  bool by_range = false;  // each output's tolerance was derived from its range and origin
  std::vector<std::string> errors{};
  std::vector<Difference> differences{};
  std::optional<Divergence> divergence{};
  std::vector<std::string> not_compared{};  // outputs that depend on random operators
  // Outputs that differ only by amplified rounding errors, and the values where the model was cut to show
  // that.
  std::vector<std::string> explained{};
  std::vector<std::string> explained_at{};
  double weight = 1;                  // of a case
  std::set<std::string> operators{};  // of a case
  bool bad_input = false;  // the errors are the fault of the model, inputs or case, not of the package
  std::string library{};   // the Subject::library that was checked
  std::set<std::filesystem::path> binaries{};  // the package's binaries that a command started or loaded
  std::vector<std::string> blind_outputs{};    // outputs that are all NaN, infinite, empty or one value
  struct {
    const Workload* workload = nullptr;
    size_t run = 0;
  } blind{};                           // the run, if none of its outputs shows anything (see sight.hpp)
  std::string doubt{};                 // why agreement proves nothing, and what would settle it
  std::vector<std::string> remarks{};  // notes on anything else that was not compared

  // Whether nothing is known to be wrong.
  [[nodiscard]] bool ok() const { return errors.empty() && differences.empty(); }
  [[nodiscard]] Verdict verdict() const {
    if (!ok()) return Verdict::kFail;
    return doubt.empty() ? Verdict::kPass : Verdict::kInDoubt;
  }
};

using Checks = std::vector<Check>;

// SHA-256 by path in the package.
using FileHashes = std::map<std::string, std::string>;

struct Findings {
  std::filesystem::path package;
  std::filesystem::path reference{};  // empty if there was no need for one
  std::optional<Peer> peer{};
  bool allow_unverified = false;
  Checks checks{};
  FileHashes files{};    // the files that the verdict covers
  FileHashes not_run{};  // binaries that no check ran
  std::vector<std::string> instruction_sets_not_run{};
  std::map<std::string, std::string> models_not_run{};  // a package's earlier models, each with the reason

  [[nodiscard]] Verdict verdict() const;
  [[nodiscard]] int exit_status() const;
};

// Without `details`, a report that does not pass is cut to about a screen.
void print_findings(const Findings& findings, bool details = false);
Json findings_json(const Findings& findings);

}  // namespace tools
