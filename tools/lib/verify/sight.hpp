// Decides whether a model's values show anything of its computation. Outputs that are all NaN, empty or
// saturated are called blind: two builds agree on them even if one computes wrongly.
#pragma once

#include <map>
#include <set>

#include "model/lineage.hpp"
#include "runner/workloads.hpp"
#include "verify/check.hpp"

namespace tools {

// Whether the value has no elements, or no finite ones.
bool shows_nothing(const Value& value);

class Sight {
 public:
  // `skips_random` ignores values that depend on random operators, for comparing two different runtimes.
  // Throws Error.
  Sight(const Workload& workload, size_t run, bool skips_random);
  Sight(const Sight&) = delete;
  Sight& operator=(const Sight&) = delete;
  ~Sight() = default;

  // Adds the outputs or inner values of a run. Several runs accumulate.
  void add(const Values& values);

  [[nodiscard]] bool shows(const std::string& value) const;
  // Whether some output shows something. If any output is computed from the inputs, only such outputs count.
  [[nodiscard]] bool is_clear() const;
  // The outputs that show nothing.
  [[nodiscard]] std::vector<std::string> blind_outputs() const;

  // Among `values` and everything that they depend on, those computed from the inputs' elements, in execution
  // order.
  [[nodiscard]] std::vector<std::string> computed_up_to(const std::vector<std::string>& values) const;
  [[nodiscard]] const Model& model() const { return model_; }
  [[nodiscard]] const std::vector<std::string>& outputs() const { return outputs_; }

 private:
  struct Seen {
    std::optional<std::string> first;  // the first finite element seen
    bool varies = false;
    bool is_one_fraction = false;  // a single non-integer, such as a score or a loss, so not saturated
  };

  [[nodiscard]] bool is_computed(const std::string& value) const;

  Model model_;
  Lineage lineage_;
  bool generated_;
  bool skips_random_;
  std::vector<std::string> outputs_;
  std::set<std::string> from_inputs_;
  std::map<std::string, Seen> seen_;
};

// Lists the run's blind outputs in `check`, and marks the check as inconclusive if the outputs prove nothing.
void judge_sight(const Workload& workload, size_t run, const Values& outputs, Check& check);

}  // namespace tools
