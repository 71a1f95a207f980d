// Decides which gates of an annotated project to cut.
//
// A gate that a workload reached stays, and so does spared code with all that it uses. Of the rest, the
// aggressive policy cuts all. The careful one cuts a gate only if much unreached code lies behind it, so that
// error paths and small variations keep working.
#pragma once

#include <unordered_map>

#include "package/gates.hpp"
#include "policy/gate_map.hpp"

namespace tools::policy {

struct Rules {
  std::string policy{};  // "careful", which is the default, or "aggressive"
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

  // The functions whose bodies differ from all versions in the stats.
  [[nodiscard]] std::vector<uint32_t> changed(const stats::Stats& recorded) const;
  // The gates that the stats name.
  [[nodiscard]] std::vector<uint32_t> reached(const stats::Stats& recorded) const;
  // Those, the changed functions whole, and what the keep rules keep.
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
  bool aggressive_;
  std::unordered_map<std::string, uint32_t> numbers_;
  Marks kept_by_rule_;
};

}  // namespace tools::policy
