// Decides which gates of an annotated project to cut. A cut gate stops the program, so the compiler can drop
// the code behind it.
//
// The policy "none" cuts no gate. The other two keep every gate that a workload reached, and spared code (see
// Spared) with all that it uses. "aggressive" cuts all the rest. "careful" also keeps code that writes files,
// and cuts a gate only if the bytes that go with it pay for the chance that a new input reaches it.
#pragma once

#include <array>
#include <map>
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

// The bytes of machine code or data of each function and table, by its name without parameters.
using Measured = std::map<std::string, int64_t>;

// Why a region stays.
enum class Reason : uint8_t {
  kCut,  // it does not
  kReached,
  kCpuVariant,
  kDestructor,
  kSignalHandler,
  kCatchBlock,
  kWriter,
  kErrorPath,
  kLikelyCase,
  kSmall
};
using Reasons = std::vector<Reason>;

struct Cut {
  uint32_t region;
  int64_t behind;  // the bytes of the unreached code that it leads to
};

// The name of the region's function or table, without its file, parameters or template arguments.
std::string plain_name(const Region& region);

class Policy {
 public:
  // Throws Error for a keep rule that matches nothing. What `measured` lacks is estimated from the syntax.
  Policy(GateMap map, const Rules& rules, const Measured& measured = {});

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

  [[nodiscard]] int64_t bytes(uint32_t region) const { return bytes_[region]; }

  // What stays, given the roots, and why.
  [[nodiscard]] Reasons decide(const Marks& roots) const;
  // The gates that do not stay.
  [[nodiscard]] std::vector<uint32_t> cuts(const Reasons& stays) const;
  // The cuts that can be reached without passing another, the largest first.
  [[nodiscard]] std::vector<Cut> outermost(const Reasons& stays) const;

 private:
  void weigh(const Measured& measured);
  void mark_with_uses(uint32_t start, Marks& marks) const;
  void keep_spared(const Marks& roots, Reasons& stays, Marks& whole) const;
  void keep_unreached(uint32_t start, Reason reason, Reasons& stays) const;
  void keep_ungated(const Marks& roots, Reasons& stays) const;
  bool keep_cheap(const std::vector<Reason>& risks, Reasons& stays) const;
  [[nodiscard]] std::vector<Reason> risks(const Marks& roots) const;
  [[nodiscard]] int64_t bytes_behind(uint32_t start, const Reasons& stays, int64_t enough) const;

  GateMap map_;
  std::string name_;
  std::unordered_map<std::string, uint32_t> numbers_;
  Marks kept_by_rule_;
  Marks handles_errors_;
  std::vector<int64_t> bytes_;
};

}  // namespace tools::policy
