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
  return node.op == "Softmax" || node.op == "Sigmoid" || node.op == "Exp" || node.op == "Tanh";
}

bool is_float_tensor(const Value& value) {
  return value.kind == ValueKind::kTensor && element_type(value.type).family == Family::kFloat;
}

// Going back from the outputs: the operands of every choice, and the first values that have a range of their
// own.
std::vector<std::string> find_cut(const Lineage& lineage, const std::vector<std::string>& outputs,
                                  const NamedValues& inner) {
  std::set<std::string> cut;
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
  return {cut.begin(), cut.end()};
}

bool is_explained(const Inspector& inspector, const Values& ours, const std::vector<std::string>& cut) {
  const NamedValues at_cut = inspector.in_ours(cut);
  const auto name_in_peer = [&](const std::string& name) {
    return at_cut.contains(name) ? replaced_name(name) : name;
  };
  Values claimed = ours;
  for (const auto& [name, value] : at_cut) claimed.push_back(value);
  std::set<std::string> wanted;
  for (const Value& value : claimed) wanted.insert(name_in_peer(value.name));
  const NamedValues results = inspector.in_peer({wanted.begin(), wanted.end()}, at_cut);
  return std::ranges::all_of(claimed, [&](const Value& value) {
    Value theirs = results.at(name_in_peer(value.name));
    theirs.name = value.name;
    adopt_type_if_empty(value, theirs);
    return compare_by_origin(value, theirs, inspector.lineage().of(value.name)).empty();
  });
}

}  // namespace

std::vector<std::string> explain_by_rounding(const Inspector& inspector, const Values& ours) {
  std::vector<std::string> outputs;
  for (const Value& value : ours) outputs.push_back(value.name);
  const std::vector<std::string> inner = inspector.lineage().upstream(outputs);
  if (inner.empty()) return {};
  try {
    // Only a run tells the types and sizes of the inner values.
    std::vector<std::string> cut = find_cut(inspector.lineage(), outputs, inspector.in_peer(inner));
    if (!cut.empty() && is_explained(inspector, ours, cut)) return cut;
  } catch (const Error&) {
    return {};  // the difference stands
  }
  return {};
}

}  // namespace tools
