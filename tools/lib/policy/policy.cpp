#include "policy/policy.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <unordered_set>

#include "support/error.hpp"
#include "support/text.hpp"

namespace tools::policy {
namespace {

// The careful policy cuts a gate only with this many syntax nodes behind it, about 70 lines of C.
constexpr int64_t kWorthCutting = 700;

// What a --keep pattern may match: the gate's name, its file, and its function with or without parameters.
std::vector<std::string> spellings(const Region& region) {
  const std::string function = region.name.substr(std::min(region.file.size() + 1, region.name.size()));
  return {region.name, region.file, function, function.substr(0, function.find('(', 1))};
}

}  // namespace

std::string Rules::name() const {
  if (policy.empty()) return kNone;
  if (std::ranges::count(kPolicies, policy) == 0)
    fail("--policy is '{}', and must be none, careful or aggressive", policy);
  return policy;
}

Policy::Policy(GateMap map, const Rules& rules)
    : map_(std::move(map)), name_(rules.name()), kept_by_rule_(map_.regions.size()) {
  for (uint32_t index = 0; index < map_.regions.size(); ++index) {
    if (map_.regions[index].gated) numbers_[map_.regions[index].name] = index;
  }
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

// What stays whatever its size: the roots, spared code, and the ungated code and tables that they use.
Marks Policy::retained(const Marks& roots) const {
  const std::vector<Region>& regions = map_.regions;
  const bool careful = name_ == kCareful;
  Marks marks(regions.size());
  for (uint32_t index = 0; index < regions.size(); ++index) {
    const Region& region = regions[index];
    // Every policy keeps spared code other than catch blocks. Signals and the CPU do not depend on the
    // workload. And if a destructor always stops, g++ drops the catch block beyond it, so a throw would end
    // the program without naming a gate.
    const bool always = region.spared != Spared::kCatchBlock;
    const bool in_use = !region.function || roots[*region.function] || !regions[*region.function].gated;
    if (region.spared != Spared::kNo && (always || careful) && in_use) mark_with_uses(index, marks);
  }
  // Keep a writer with what it calls, or it could stop between emptying a file and filling it. The walk ends
  // at code that has run, from which all of a project can often be reached.
  Marks of_writers = roots;
  for (uint32_t index = 0; careful && index < regions.size(); ++index) {
    if (regions[index].writes_files && regions[index].gated) mark_with_uses(index, of_writers);
  }
  for (uint32_t index = 0; index < regions.size(); ++index) {
    if (of_writers[index] && !roots[index]) marks[index] = true;
  }
  std::vector<uint32_t> waiting;
  for (uint32_t index = 0; index < regions.size(); ++index) {
    if (roots[index]) waiting.push_back(index);
  }
  while (!waiting.empty()) {
    const uint32_t index = waiting.back();
    waiting.pop_back();
    if (marks[index]) continue;
    marks[index] = true;
    std::ranges::copy_if(regions[index].uses, std::back_inserter(waiting),
                         [&](uint32_t used) { return !regions[used].gated; });
  }
  return marks;
}

int64_t Policy::size_behind(uint32_t start, const Marks& retained, int64_t enough) const {
  int64_t size = 0;
  std::unordered_set<uint32_t> seen = {start};
  for (std::vector<uint32_t> waiting = {start}; !waiting.empty() && size < enough;) {
    const Region& region = map_.regions[waiting.back()];
    waiting.pop_back();
    size += region.size;
    for (const uint32_t used : region.uses) {
      if (!retained[used] && seen.insert(used).second) waiting.push_back(used);
    }
  }
  return size;
}

std::vector<uint32_t> Policy::cuts(const Marks& roots, const std::vector<uint32_t>& candidates) const {
  if (name_ == kNone) return {};
  const bool aggressive = name_ == kAggressive;
  const Marks stays = retained(roots);
  std::vector<uint32_t> chosen;
  std::ranges::copy_if(candidates, std::back_inserter(chosen), [&](uint32_t gate) {
    return !stays[gate] && (aggressive || size_behind(gate, stays, kWorthCutting) >= kWorthCutting);
  });
  return chosen;
}

std::vector<uint32_t> Policy::cuts(const Marks& roots) const {
  std::vector<uint32_t> gates;
  for (uint32_t index = 0; index < map_.regions.size(); ++index) {
    if (map_.regions[index].gated) gates.push_back(index);
  }
  return cuts(roots, gates);
}

std::vector<Cut> Policy::outermost(const Marks& roots, const std::vector<uint32_t>& cuts) const {
  const Marks stays = retained(roots);
  Marks used(stays.size());
  Marks exposed(stays.size());
  for (uint32_t index = 0; index < stays.size(); ++index) {
    for (const uint32_t other : map_.regions[index].uses) {
      used[other] = true;
      exposed[other] = exposed[other] || stays[index];
    }
  }
  std::vector<Cut> found;
  for (const uint32_t gate : cuts) {
    if (exposed[gate] || !used[gate]) found.push_back({gate, size_behind(gate, stays, INT64_MAX)});
  }
  std::ranges::stable_sort(found, std::greater(), &Cut::behind);
  return found;
}

}  // namespace tools::policy
