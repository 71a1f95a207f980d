// The checks of cc-size.
#pragma once

#include "settings/amount.hpp"
#include "size/baseline.hpp"
#include "size/breakdown.hpp"

namespace tools {

struct Verdict {
  std::string kind;  // "reference", "budget", "growth" or "verification"
  std::string name;
  bool ok = true;
  std::string message{};  // may have several lines
  std::string against{};  // of a verification: what the outputs were compared with
  bool partial = false;   // some of its outputs could not be compared
};

struct NewGate {
  std::string name;
  std::vector<std::string> models;
};

// From a baseline to the subject.
struct Change {
  Sizes before;
  Sizes after;
  std::vector<Share> sources{};  // those that changed, the one that grew most first
  std::vector<NewGate> added_gates{};
  std::vector<std::string> removed_gates{};
  std::vector<std::string> added_models{};
};

// Warns if the baseline is of another compiler or target.
Change change_since(const Baseline& baseline, const Subject& subject);

std::vector<Verdict> judge_against_full_build(const Subject& subject);
Verdict judge_budget(const Subject& subject, int64_t budget);
Verdict judge_growth(const Change& change, const Amount& allowed);

// The checks in a report of `cc-verify --json`. Throws Error.
std::vector<Verdict> read_verification(const std::filesystem::path& file);

}  // namespace tools
