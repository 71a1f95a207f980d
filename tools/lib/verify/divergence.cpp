// One run with every inner value as an output usually finds the first node that diverges. But passes do not
// fuse nodes whose results are outputs, so that run can hide a faulty fusion. In that case the graph is
// bisected, with one value as the output at a time.
#include "verify/divergence.hpp"

#include <algorithm>
#include <unordered_set>

#include "compare/describe.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace tools {
namespace {

// Bisection needs about a dozen trials for thousands of nodes, and one more for each branch that joins them.
constexpr size_t kMostTrials = 64;

using Finding = std::pair<std::string, Difference>;

class Search {
 public:
  Search(const Inspector& inspector, const std::vector<std::string>& outputs)
      : inspector_(inspector),
        lineage_(inspector.lineage()),
        outputs_(outputs),
        inner_(lineage_.upstream(outputs)) {}

  Divergence find() {
    if (inner_.empty()) return {.message = "no node computes what differs: it is an input or a constant"};
    std::string remark;
    try {
      if (const std::optional<Finding> found = with_all_exposed()) return describe(*found, "");
      remark =
          "It agrees when the values before it are outputs too, so suspect a pass that fuses it with them.";
    } catch (
        const Error&) {  // NOLINT(bugprone-empty-catch): a package may have an operator only in a fused form
    }
    return by_bisection(remark);
  }

 private:
  [[nodiscard]] std::optional<Finding> with_all_exposed() const {
    const Cut cut = inspector_.quantized_before(outputs_);
    const std::vector<Finding> found = inspector_.compare(inner_, cut).differences;
    const bool fault_shows = std::ranges::any_of(found, [&](const Finding& finding) {
      return cut.contains(finding.first) || std::ranges::count(outputs_, finding.first) != 0;
    });
    return fault_shows ? std::optional(found[0]) : std::nullopt;
  }

  [[nodiscard]] std::optional<Finding> first_up_to(const std::vector<std::string>& values) const {
    const std::vector<Finding> found =
        inspector_.compare(values, inspector_.quantized_before(values)).differences;
    return found.empty() ? std::nullopt : std::optional(found[0]);
  }

  [[nodiscard]] Divergence by_bisection(std::string remark) const {
    std::optional<Finding> culprit = first_up_to(outputs_);
    if (!culprit)
      return {.message =
                  "no node can be named, since the difference goes once the model's outputs are changed"};
    std::unordered_set<std::string> settled;
    constexpr const char* kIncomplete =
        "Not all of the values before it could be looked at, so the fault may be earlier.";
    for (size_t trial = 0; trial < kMostTrials; ++trial) {
      settled.insert(culprit->first);
      std::vector<std::string> open = lineage_.upstream({culprit->first});
      std::erase_if(open, [&](const std::string& name) { return settled.contains(name); });
      if (open.empty()) return describe(*culprit, remark);
      const std::string& middle = open[open.size() / 2];
      settled.insert(middle);
      try {
        if (const std::optional<Finding> found = first_up_to({middle})) {
          culprit = found;
        } else {
          for (const std::string& name : lineage_.upstream({middle})) settled.insert(name);
        }
      } catch (const Error&) {
        remark = kIncomplete;
      }
    }
    return describe(*culprit, kIncomplete);
  }

  [[nodiscard]] Divergence describe(const Finding& finding, const std::string& remark) const {
    const auto& [value, difference] = finding;
    Divergence divergence = divergence_at(lineage_, value);
    if (std::ranges::count(outputs_, value) == 0)
      divergence.message += "\n  " + replace_all(difference_text(difference), "\n", "\n  ");
    if (!remark.empty()) divergence.message += "\n" + remark;
    return divergence;
  }

  const Inspector& inspector_;
  const Lineage& lineage_;
  const std::vector<std::string>& outputs_;
  std::vector<std::string> inner_;
};

}  // namespace

Divergence divergence_at(const Lineage& lineage, const std::string& value) {
  const Node& node = *lineage.of(value).node;
  return {node.op, node.name, value,
          printable(fmt::format("the first node that diverges is {}{}, which makes '{}'", node.op,
                                node.name.empty() ? "" : " '" + node.name + "'", value))};
}

Divergence find_divergence(const Inspector& inspector, const std::vector<std::string>& outputs) {
  try {
    return Search(inspector, outputs).find();
  } catch (const Error& error) {
    return {.message = fmt::format(
                "no node can be named, since the model does not run with other outputs: {}", error.what())};
  }
}

}  // namespace tools
