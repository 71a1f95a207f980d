#include "policy/policy.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <cctype>
#include <unordered_set>
#include <utility>

#include "support/error.hpp"
#include "support/text.hpp"

namespace tools::policy {
namespace {

// What an optimizing compiler typically makes of one node of the syntax tree.
constexpr int64_t kBytesPerNode = 3;

// The bytes that a cut must save under the careful policy. No workload reached any of these gates, so the
// chance that a new input does is judged by what kind of code it is, and the price rises with that chance.
int64_t price_of(Reason risk) {
  if (risk == Reason::kErrorPath) return 16'384;
  return risk == Reason::kLikelyCase ? 4096 : 768;
}

// Damaged input leads to code that reports, recovers, skips or tidies up, and such code says so in its name.
bool handles_errors(const Region& region) {
  static const std::set<std::string> kWords = {
      "abort",   "bad",     "clean",   "cleanup", "close", "corrupt",   "delete",    "destroy", "err",
      "error",   "errors",  "fail",    "failed",  "fatal", "exception", "failure",   "free",    "invalid",
      "message", "recover", "release", "resync",  "skip",  "slow",      "malformed", "throw",   "unexpected",
      "unknown", "unwind",  "warn",    "warning", "what",  "rollback"};
  // The words of snake_case and of camelCase.
  std::string word;
  for (const unsigned char letter : plain_name(region) + ' ') {
    const bool follows_lower = !word.empty() && std::islower(static_cast<unsigned char>(word.back())) != 0;
    if (std::isalpha(letter) == 0 || (follows_lower && std::isupper(letter) != 0)) {
      for (char& part : word) part = static_cast<char>(std::tolower(static_cast<unsigned char>(part)));
      if (kWords.contains(std::exchange(word, ""))) return true;
    }
    if (std::isalpha(letter) != 0) word += static_cast<char>(letter);
  }
  return false;
}

Reason reason_for(Spared spared) {
  if (spared == Spared::kDestructor) return Reason::kDestructor;
  if (spared == Spared::kSignalHandler) return Reason::kSignalHandler;
  return spared == Spared::kCatchBlock ? Reason::kCatchBlock : Reason::kCpuVariant;
}

// What a --keep pattern may match: the gate's name, its file, and its function with or without parameters.
std::vector<std::string> spellings(const Region& region) {
  const std::string function = region.name.substr(std::min(region.file.size() + 1, region.name.size()));
  return {region.name, region.file, function, function.substr(0, function.find('(', 1))};
}

}  // namespace

std::string plain_name(const Region& region) {
  const std::string name = region.name.substr(std::min(region.file.size() + 1, region.name.size()));
  return name.substr(0, name.find_first_of("(</#"));
}

std::string Rules::name() const {
  if (policy.empty()) return kNone;
  if (std::ranges::count(kPolicies, policy) == 0)
    fail("--policy is '{}', and must be none, careful or aggressive", policy);
  return policy;
}

Policy::Policy(GateMap map, const Rules& rules, const Measured& measured)
    : map_(std::move(map)), name_(rules.name()), kept_by_rule_(map_.regions.size()) {
  for (uint32_t index = 0; index < map_.regions.size(); ++index) {
    if (map_.regions[index].gated) numbers_[map_.regions[index].name] = index;
    handles_errors_.push_back(handles_errors(map_.regions[index]));
  }
  weigh(measured);
  for (const std::string& pattern : rules.keep) {
    bool matched = false;
    std::vector<std::string> names;
    for (uint32_t index = 0; index < map_.regions.size(); ++index) {
      for (const std::string& text : spellings(map_.regions[index])) {
        names.push_back(text);
        // A gate's exact name may hold stars and brackets, so it is never treated as a pattern.
        if (numbers_.contains(pattern) ? text != pattern
                                       : text != pattern && fnmatch(pattern.c_str(), text.c_str(), 0) != 0)
          continue;
        mark_with_uses(index, kept_by_rule_);
        matched = true;
      }
    }
    if (!matched)
      fail("'{}' matches no gate, function or file of {}{}", printable(pattern), map_.project,
           suggestion(pattern, names));
  }
}

// A symbol's bytes are shared among the regions of that name, such as a function and its cases, by their
// syntax. A function that was inlined everywhere has no symbol.
void Policy::weigh(const Measured& measured) {
  std::unordered_map<std::string, int64_t> nodes;
  for (const Region& region : map_.regions) nodes[plain_name(region)] += region.size;
  for (const Region& region : map_.regions) {
    const auto found = measured.find(plain_name(region));
    bytes_.push_back(found == measured.end() || region.size <= 0
                         ? region.size * kBytesPerNode
                         : found->second * region.size / std::max<int64_t>(nodes[found->first], 1));
  }
}

Policy Policy::with_name(const std::string& name) const {
  Policy other = *this;
  other.name_ = name;
  return other;
}

std::vector<uint32_t> Policy::changed(const stats::Stats& recorded) const {
  std::vector<uint32_t> functions;
  for (const auto& [gate, hashes] : recorded.bodies) {
    const auto found = numbers_.find(gate.name);
    if (gate.domain != map_.project || found == numbers_.end()) continue;
    if (!hashes.contains(map_.regions[found->second].hash)) functions.push_back(found->second);
  }
  return functions;
}

std::vector<uint32_t> Policy::reached(const stats::Stats& recorded) const {
  std::vector<uint32_t> gates;
  for (const auto& [gate, timing] : recorded.gates) {
    const auto found = numbers_.find(gate.name);
    if (gate.domain == map_.project && found != numbers_.end()) gates.push_back(found->second);
  }
  return gates;
}

Marks Policy::roots(const stats::Stats& recorded) const {
  Marks marks = kept_by_rule_;
  for (const uint32_t gate : reached(recorded)) marks[gate] = true;
  const std::vector<uint32_t> functions = changed(recorded);
  const std::unordered_set<uint32_t> whole(functions.begin(), functions.end());
  for (uint32_t index = 0; index < marks.size(); ++index) {
    if (whole.contains(map_.regions[index].function.value_or(index))) marks[index] = true;
  }
  // Only gates count, so that a manifest's list of them gives the same roots again.
  for (uint32_t index = 0; index < marks.size(); ++index)
    marks[index] = marks[index] && map_.regions[index].gated;
  return marks;
}

void Policy::mark_with_uses(uint32_t start, Marks& marks) const {
  for (std::vector<uint32_t> waiting = {start}; !waiting.empty();) {
    const uint32_t index = waiting.back();
    waiting.pop_back();
    if (marks[index]) continue;
    marks[index] = true;
    waiting.insert(waiting.end(), map_.regions[index].uses.begin(), map_.regions[index].uses.end());
  }
}

// Every policy keeps spared code other than catch blocks. Signals and the CPU do not depend on the workload.
// And if a destructor always stops, g++ drops the catch block beyond it, so a throw would end the program
// without naming a gate. `whole` marks the regions that are already kept with all that they use.
void Policy::keep_spared(const Marks& roots, Reasons& stays, Marks& whole) const {
  const std::vector<Region>& regions = map_.regions;
  const auto may_run = [&](uint32_t index) {
    return roots[index] || stays[index] != Reason::kCut || !regions[index].gated;
  };
  // A function that ran and chooses among CPU variants has a region that keeps its choices. All the rest of
  // what it uses, which can be most of a project, is not needed just because another such region names it.
  Marks chooses(regions.size());
  for (const Region& region : regions) {
    if (region.spared == Spared::kCpuVariant && region.function && region.size == 0)
      chooses[*region.function] = roots[*region.function];
  }
  for (bool grew = true; std::exchange(grew, false);) {
    for (uint32_t index = 0; index < regions.size(); ++index) {
      const Region& region = regions[index];
      if (region.spared == Spared::kNo || whole[index]) continue;
      if (region.spared == Spared::kCatchBlock && name_ != kCareful) continue;
      const bool in_use = region.spared == Spared::kCpuSiblings
                              ? std::ranges::any_of(region.uses, may_run)
                              : !region.function || may_run(*region.function);
      if (!in_use) continue;
      grew = true;
      for (std::vector<uint32_t> waiting = {index}; !waiting.empty();) {
        const uint32_t next = waiting.back();
        waiting.pop_back();
        if (whole[next] ||
            (next != index && chooses[next] && reason_for(region.spared) == Reason::kCpuVariant))
          continue;
        whole[next] = true;
        if (stays[next] == Reason::kCut) stays[next] = reason_for(region.spared);
        waiting.insert(waiting.end(), regions[next].uses.begin(), regions[next].uses.end());
      }
    }
  }
}

// The walk ends at code that stays already, from which all of a project can often be reached.
void Policy::keep_unreached(uint32_t start, Reason reason, Reasons& stays) const {
  for (std::vector<uint32_t> waiting = {start}; !waiting.empty();) {
    const uint32_t index = waiting.back();
    waiting.pop_back();
    if (stays[index] != Reason::kCut) continue;
    stays[index] = reason;
    waiting.insert(waiting.end(), map_.regions[index].uses.begin(), map_.regions[index].uses.end());
  }
}

// The tables and the code without gates that the roots use.
void Policy::keep_ungated(const Marks& roots, Reasons& stays) const {
  std::vector<uint32_t> waiting;
  for (uint32_t index = 0; index < roots.size(); ++index) {
    if (roots[index]) waiting.push_back(index);
  }
  while (!waiting.empty()) {
    const Region& region = map_.regions[waiting.back()];
    waiting.pop_back();
    for (const uint32_t used : region.uses) {
      if (map_.regions[used].gated || stays[used] != Reason::kCut) continue;
      stays[used] = Reason::kReached;
      waiting.push_back(used);
    }
  }
}

// What each gate is if it turns out not to pay. A function that took half of its cases switches on its input,
// so a new input may well take the others.
std::vector<Reason> Policy::risks(const Marks& roots) const {
  const std::vector<Region>& regions = map_.regions;
  std::vector<int> cases(regions.size());
  std::vector<int> taken(regions.size());
  for (uint32_t index = 0; index < regions.size(); ++index) {
    if (!regions[index].is_case || !regions[index].gated) continue;
    const uint32_t function = regions[index].function.value_or(index);
    ++cases[function];
    taken[function] += roots[index] ? 1 : 0;
  }
  std::vector<Reason> risks(regions.size(), Reason::kSmall);
  for (uint32_t index = 0; index < regions.size(); ++index) {
    const uint32_t function = regions[index].function.value_or(index);
    if (regions[index].is_case && taken[function] > 1 && 2 * taken[function] >= cases[function])
      risks[index] = Reason::kLikelyCase;
    if (handles_errors_[index]) risks[index] = Reason::kErrorPath;
  }
  return risks;
}

// Keeps each gate that does not pay, with what it uses. Returns whether there was one.
bool Policy::keep_cheap(const std::vector<Reason>& risks, Reasons& stays) const {
  std::vector<uint32_t> cheap;
  for (uint32_t index = 0; index < stays.size(); ++index) {
    const int64_t price = price_of(risks[index]);
    if (map_.regions[index].gated && stays[index] == Reason::kCut &&
        bytes_behind(index, stays, price) < price)
      cheap.push_back(index);
  }
  std::ranges::stable_sort(cheap, {}, [&](uint32_t index) { return risks[index]; });
  for (const uint32_t index : cheap) keep_unreached(index, risks[index], stays);
  return !cheap.empty();
}

Reasons Policy::decide(const Marks& roots) const {
  const std::vector<Region>& regions = map_.regions;
  Reasons stays(regions.size());
  for (uint32_t index = 0; index < regions.size(); ++index) {
    if (roots[index] || name_ == kNone) stays[index] = Reason::kReached;
  }
  // Keep a writer with what it calls, or it could stop between emptying a file and filling it.
  for (uint32_t index = 0; name_ == kCareful && index < regions.size(); ++index) {
    if (regions[index].writes_files && regions[index].gated) keep_unreached(index, Reason::kWriter, stays);
  }
  keep_ungated(roots, stays);
  Marks whole(regions.size());
  keep_spared(roots, stays, whole);
  if (name_ != kCareful) return stays;
  // Code that several gates share is saved only if all of them are cut. So once some of them stay, the others
  // are weighed again.
  const std::vector<Reason> of_gates = risks(roots);
  while (keep_cheap(of_gates, stays)) keep_spared(roots, stays, whole);
  return stays;
}

int64_t Policy::bytes_behind(uint32_t start, const Reasons& stays, int64_t enough) const {
  int64_t bytes = 0;
  std::unordered_set<uint32_t> seen = {start};
  for (std::vector<uint32_t> waiting = {start}; !waiting.empty() && bytes < enough;) {
    const uint32_t index = waiting.back();
    waiting.pop_back();
    bytes += bytes_[index];
    for (const uint32_t used : map_.regions[index].uses) {
      if (stays[used] == Reason::kCut && seen.insert(used).second) waiting.push_back(used);
    }
  }
  return bytes;
}

std::vector<uint32_t> Policy::cuts(const Reasons& stays) const {
  std::vector<uint32_t> gates;
  for (uint32_t index = 0; index < stays.size(); ++index) {
    if (map_.regions[index].gated && stays[index] == Reason::kCut) gates.push_back(index);
  }
  return gates;
}

std::vector<Cut> Policy::outermost(const Reasons& stays) const {
  Marks used(stays.size());
  Marks exposed(stays.size());
  for (uint32_t index = 0; index < stays.size(); ++index) {
    for (const uint32_t other : map_.regions[index].uses) {
      used[other] = true;
      exposed[other] = exposed[other] || stays[index] != Reason::kCut;
    }
  }
  std::vector<Cut> found;
  for (const uint32_t gate : cuts(stays)) {
    if (exposed[gate] || !used[gate]) found.push_back({gate, bytes_behind(gate, stays, INT64_MAX)});
  }
  std::ranges::stable_sort(found, std::greater(), &Cut::behind);
  return found;
}

}  // namespace tools::policy
