// Decides which gates of an annotated project to cut. A cut gate stops the program, so the compiler can drop
// the code behind it.
//
// The policy "none" cuts no gate, and leaves it to the linker to drop unreferenced code. The other two keep
// every gate that a workload reached, and spared code (see Spared) with all that it uses. "aggressive" cuts
// all the rest. "careful" also keeps code that writes files, and cuts a gate only if much unreached code lies
// behind it, so that error paths and small variations keep working.
#pragma once

#include <array>
#include <unordered_map>

#include "package/gates.hpp"
#include "policy/gate_map.hpp"

namespace tools::policy {

constexpr const char* kNone = "none";
constexpr const char* kCareful = "careful";
constexpr const char* kAggressive = "aggressive";
// The safest first.
inline constexpr std::array kPolicies = {kNone, kCareful, kAggressive};

struct Rules {
  std::string policy{};  // empty for the default, which is none
  std::vector<std::string> keep{};

  // Throws Error for an unknown policy.
  [[nodiscard]] std::string name() const;
};

// One flag for each region.
using Marks = std::vector<bool>;

struct Cut {
  uint32_t region;
  int64_t behind;  // the size of the unreached code that it leads to
};

class Policy {
 public:
  // Throws Error for a keep rule that matches nothing.
  Policy(GateMap map, const Rules& rules);

  [[nodiscard]] const GateMap& map() const { return map_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  // With the same keep rules.
  [[nodiscard]] Policy with_name(const std::string& name) const;

  // The functions whose bodies differ from all versions in the stats.
  [[nodiscard]] std::vector<uint32_t> changed(const stats::Stats& recorded) const;
  // The gates that the stats name.
  [[nodiscard]] std::vector<uint32_t> reached(const stats::Stats& recorded) const;
  // The regions that must be kept: the reached gates, all of each changed function, and the keep rules'
  // matches.
  [[nodiscard]] Marks roots(const stats::Stats& recorded) const;
  [[nodiscard]] const Marks& kept_by_rule() const { return kept_by_rule_; }

  // Which of the candidates are cut, given the roots.
  [[nodiscard]] std::vector<uint32_t> cuts(const Marks& roots, const std::vector<uint32_t>& candidates) const;
  [[nodiscard]] std::vector<uint32_t> cuts(const Marks& roots) const;
  // The cuts that can be reached without passing another, the largest first.
  [[nodiscard]] std::vector<Cut> outermost(const Marks& roots, const std::vector<uint32_t>& cuts) const;

 private:
  void mark_with_uses(uint32_t start, Marks& marks) const;
  [[nodiscard]] Marks retained(const Marks& roots) const;
  [[nodiscard]] int64_t size_behind(uint32_t start, const Marks& retained, int64_t enough) const;

  GateMap map_;
  std::string name_;
  std::unordered_map<std::string, uint32_t> numbers_;
  Marks kept_by_rule_;
};

}  // namespace tools::policy
