// One run with every value as an output usually finds it. But a pass does not fuse nodes whose results are
// outputs, so that run can hide the fault. Then the graph is bisected, with one value as the output at a
// time.
#include "verify/divergence.hpp"

#include <algorithm>
#include <unordered_set>

#include "compare/describe.hpp"
#include "support/error.hpp"
#include "support/text.hpp"
#include "verify/allowance.hpp"

namespace tools {
namespace {

// Bisection needs about a dozen for thousands of nodes, and one more for each branch that joins them.
constexpr size_t kMostTrials = 64;

class Search {
 public:
  Search(const Inspector& inspector, const std::vector<std::string>& outputs,
         const std::optional<Tolerance>& tolerance)
      : inspector_(inspector),
        lineage_(inspector.lineage()),
        outputs_(outputs),
        tolerance_(tolerance),
        inner_(lineage_.upstream(outputs)) {}

  Divergence find() {
    if (inner_.empty()) return {.message = "no node computes what differs: it is an input or a constant"};
    theirs_ = inspector_.in_peer(inner_);
    if (const std::optional<Divergence> found = with_all_exposed()) return *found;
    return by_bisection();
  }

 private:
  std::optional<Difference> difference_of(const Value& ours) {
    Value& theirs = theirs_.at(ours.name);
    adopt_type_if_empty(ours, theirs);
    const std::vector<Difference> found = tolerance_
                                              ? compare_values({ours}, {theirs}, tolerance_)
                                              : compare_by_origin(ours, theirs, lineage_.of(ours.name));
    return found.empty() ? std::nullopt : std::optional(found[0]);
  }

  std::optional<Divergence> with_all_exposed() {
    NamedValues ours;
    try {
      ours = inspector_.in_ours(inner_);
    } catch (const Error&) {
      return std::nullopt;  // a package may have an operator only in its fused form
    }
    exposed_all_ = true;
    const auto differs = [&](const std::string& name) {
      return ours.contains(name) && difference_of(ours.at(name));
    };
    if (std::ranges::none_of(outputs_, differs)) return std::nullopt;
    const std::string& first = *std::ranges::find_if(inner_, differs);
    return describe(first, difference_of(ours.at(first)), "");
  }

  Divergence by_bisection() {
    std::string culprit = *std::ranges::find_first_of(inner_, outputs_);
    std::optional<Difference> difference;
    std::unordered_set<std::string> settled = {culprit};
    bool complete = true;
    for (size_t trial = 0;; ++trial) {
      std::vector<std::string> open = lineage_.upstream({culprit});
      std::erase_if(open, [&](const std::string& name) { return settled.contains(name); });
      complete &= open.empty() || trial < kMostTrials;
      if (open.empty() || trial == kMostTrials) break;
      const std::string& middle = open[open.size() / 2];
      settled.insert(middle);
      try {
        if (const std::optional<Difference> found = difference_of(inspector_.in_ours({middle}).at(middle))) {
          culprit = middle;
          difference = found;
        } else {
          for (const std::string& name : lineage_.upstream({middle})) settled.insert(name);
        }
      } catch (const Error&) {
        complete = false;
      }
    }
    if (!complete) {
      return describe(culprit, difference,
                      "Not all of the values before it could be looked at, so the fault may be earlier.");
    }
    const char* hint =
        "It agrees when the values before it are outputs too, so suspect a pass that fuses it with them.";
    return describe(culprit, difference, exposed_all_ ? hint : "");
  }

  [[nodiscard]] Divergence describe(const std::string& value, const std::optional<Difference>& difference,
                                    const std::string& remark) const {
    const Node& node = *lineage_.of(value).node;
    std::string message =
        printable(fmt::format("the first node that diverges is {}{}, which makes '{}'", node.op,
                              node.name.empty() ? "" : " '" + node.name + "'", value));
    if (difference && std::ranges::count(outputs_, value) == 0)
      message += "\n  " + replace_all(difference_text(*difference), "\n", "\n  ");
    if (!remark.empty()) message += "\n" + remark;
    return {node.op, node.name, value, message};
  }

  const Inspector& inspector_;
  const Lineage& lineage_;
  const std::vector<std::string>& outputs_;
  const std::optional<Tolerance>& tolerance_;
  std::vector<std::string> inner_;
  NamedValues theirs_;
  bool exposed_all_ = false;
};

}  // namespace

Divergence find_divergence(const Inspector& inspector, const std::vector<std::string>& outputs,
                           const std::optional<Tolerance>& tolerance) {
  try {
    return Search(inspector, outputs, tolerance).find();
  } catch (const Error& error) {
    return {.message = fmt::format(
                "no node can be named, since onnxruntime does not give the inner values: {}", error.what())};
  }
}

}  // namespace tools
