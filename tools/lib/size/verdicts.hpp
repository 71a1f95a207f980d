// The checks of cc-size.
#pragma once

#include "size/change.hpp"
#include "size/comparison.hpp"

namespace tools::size {

struct Verdict {
  std::string kind;  // "reference", "budget", "growth", "shrinkage", "contents" or "verification"
  std::string name;
  bool ok = true;
  std::string message{};      // may have several lines
  bool inconclusive = false;  // if set, `ok` says whether the user accepted the inconclusive result
  std::string against{};      // of a verification: what the outputs were compared with
  bool partial = false;       // some of its outputs could not be compared
};

// One verdict for each program and library, none of which may be larger than in the reference.
std::vector<Verdict> judge_each_file(const Subject& subject, const Comparison& comparison);
// One failure for each program and library that is gone.
std::vector<Verdict> judge_contents(const Comparison& comparison);
std::vector<Verdict> judge_contents(const Change& change);

// `change` may be null.
Verdict judge_budget(const Subject& subject, const Change* change, const Limit& budget);
Verdict judge_growth(const Change& change, const Limit& allowed);
Verdict judge_shrinkage(const Subject& subject, const Comparison& comparison);
Verdict judge_shrinkage(const Change& change, const Measure& measure);

// Whether the package promises no saving. The policy none drops only unreachable code, of which there may be
// none.
bool may_grow(const Subject& subject);

}  // namespace tools::size
