// The checks of cc-size.
#pragma once

#include "settings/amount.hpp"
#include "size/baseline.hpp"
#include "size/breakdown.hpp"

namespace tools::size {

struct Verdict {
  std::string kind;  // "reference", "budget", "growth", "contents" or "verification"
  std::string name;
  bool ok = true;
  std::string message{};      // may have several lines
  bool inconclusive = false;  // if set, `ok` says whether the user accepted the inconclusive result
  std::string against{};      // of a verification: what the outputs were compared with
  bool partial = false;       // some of its outputs could not be compared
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
  std::vector<std::string> removed_libraries{};
};

// Warns if the baseline was built with a different compiler.
Change change_since(const Baseline& baseline, const Subject& subject);

std::vector<Verdict> judge_against_full_build(const Subject& subject);
Verdict judge_budget(const Subject& subject, int64_t budget);
Verdict judge_growth(const Change& change, const Amount& allowed);
// One failure for each library or program that is gone.
std::vector<Verdict> judge_contents(const Change& change);

}  // namespace tools::size
