#include "verify/amplified.hpp"

#include <algorithm>
#include <set>

#include "support/error.hpp"
#include "values/element_type.hpp"
#include "verify/allowance.hpp"

namespace tools {
namespace {

// Fewer elements say too little about the range of what they were computed from.
constexpr size_t kFewestForRange = 16;

bool amplifies(const Node& node) {
  static const std::set<std::string> kOps = {"Cos", "Exp", "Sigmoid", "Sin", "Softmax", "Tan", "Tanh"};
  return kOps.contains(node.op);
}

bool is_float_tensor(const Value& value) {
  return value.kind == ValueKind::kTensor && element_type(value.type).family == Family::kFloat;
}

// Chooses where to cut, walking back from the outputs: at the float operands of nodes that make a choice or
// amplify errors, and at the first float tensors large enough to have a meaningful range.
Cut cut_before_last_nodes(const Lineage& lineage, const std::vector<std::string>& outputs,
                          const NamedValues& inner) {
  Cut cut;
  std::set<std::string> visited;
  for (std::vector<std::string> waiting = outputs; !waiting.empty();) {
    const std::string name = std::move(waiting.back());
    waiting.pop_back();
    const Origin& origin = lineage.of(name);
    if (origin.node == nullptr || origin.exact || !visited.insert(name).second) continue;
    const Value& value = inner.at(name);
    if (is_float_tensor(value) && number_count(value.tensors[0]) >= kFewestForRange && !origin.decided &&
        !amplifies(*origin.node) && !only_moves(*origin.node)) {
      cut.insert(name);
      continue;
    }
    for (const std::string& operand : lineage.needs(*origin.node)) {
      waiting.push_back(operand);
      if ((decides(*origin.node) || amplifies(*origin.node)) && !lineage.of(operand).exact &&
          is_float_tensor(inner.at(operand)))
        cut.insert(operand);
    }
  }
  return cut;
}

// Cutting the model may undo a faulty fusion, so the uncut run's outputs must also be near those of the
// parts.
bool parts_agree(const Inspector& inspector, const Values& ours, const std::vector<std::string>& outputs,
                 const Cut& cut) {
  Inspection inspection = inspector.compare(outputs, cut);
  return inspection.differences.empty() && std::ranges::all_of(ours, [&](const Value& value) {
           return compare_by_origin(value, inspection.theirs.at(value.name),
                                    inspector.lineage().of(value.name), {})
               .empty();
         });
}

}  // namespace

Explanation explain_by_rounding(const Inspector& inspector, const Values& ours) {
  const Lineage& lineage = inspector.lineage();
  std::vector<std::string> outputs;
  for (const Value& value : ours) {
    if (lineage.of(value.name).node == nullptr) return {};
    outputs.push_back(value.name);
  }
  bool tried = false;
  try {
    Cut cut = inspector.quantized_before(outputs);
    if (!cut.empty() && parts_agree(inspector, ours, outputs, cut)) return {true, cut};
    tried = !cut.empty();
    const size_t quantized = cut.size();
    // Only a run tells the types and sizes of the inner values.
    cut.merge(cut_before_last_nodes(lineage, outputs, inspector.in_peer(lineage.upstream(outputs))));
    if (cut.size() > quantized && parts_agree(inspector, ours, outputs, cut)) return {true, cut};
  } catch (const Error&) {
    return {tried};
  }
  return {tried};
}

}  // namespace tools
