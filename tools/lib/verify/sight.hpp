// Whether a model's values show anything of its computation. Two builds agree on outputs that are all NaN,
// empty or saturated, whatever they did on the way there.
#pragma once

#include <map>
#include <set>

#include "model/lineage.hpp"
#include "runner/workloads.hpp"
#include "verify/check.hpp"

namespace tools {

// Whether it has no element, or none that is finite.
bool shows_nothing(const Value& value);

class Sight {
 public:
  // Only a comparison of two runtimes `skips_random` values. Throws Error.
  Sight(const Workload& workload, size_t run, bool skips_random);
  Sight(const Sight&) = delete;
  Sight& operator=(const Sight&) = delete;
  ~Sight() = default;

  // Outputs or inner values, of one run after another.
  void add(const Values& values);

  [[nodiscard]] bool shows(const std::string& value) const;
  // Whether some output that the model computes does.
  [[nodiscard]] bool is_clear() const;
  // Those that show nothing.
  [[nodiscard]] std::vector<std::string> blind_outputs() const;

  // Those of these values, and of all before them, that are computed from the inputs' elements, in order.
  [[nodiscard]] std::vector<std::string> computed_up_to(const std::vector<std::string>& values) const;
  [[nodiscard]] const Model& model() const { return model_; }
  [[nodiscard]] const std::vector<std::string>& outputs() const { return outputs_; }

 private:
  struct Seen {
    std::optional<std::string> first;  // finite element
    bool varies = false;
    bool is_one_fraction = false;  // a score or a loss, say, that is not saturated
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

// Marks a check of this run as blind if its outputs are, and lists those that show nothing.
void judge_sight(const Workload& workload, size_t run, const Values& outputs, Check& check);

}  // namespace tools
