#include "verify/node_by_node.hpp"

#include <algorithm>

#include "compare/ranged.hpp"
#include "support/error.hpp"
#include "verify/allowance.hpp"
#include "verify/divergence.hpp"

namespace tools {
namespace {

// The error allowed in a result that cancels out or saturates, as Sigmoid's does, as a fraction of the range
// of the node's operands.
constexpr double kResidue = 1e-5;

bool is_wide_float(const Value& value) {
  return value.kind == ValueKind::kTensor && (value.type == WHITTLE_FLOAT32 || value.type == WHITTLE_FLOAT64);
}

double residue_of(const Node& node, const Lineage& lineage, const NamedValues& known) {
  if (node.op == "Mul" || node.op == "Div") return 0;
  double range = 0;
  for (const std::string& operand : lineage.needs(node)) {
    const auto found = known.find(operand);
    if (found != known.end() && is_wide_float(found->second))
      range = std::max(range, range_of(found->second.tensors[0]));
  }
  return kResidue * range;
}

void compare_nodes(const Inspector& inspector, std::vector<std::string> values, Check& check) {
  NamedValues ours = inspector.in_ours(values);
  std::erase_if(values, [&](const std::string& name) { return !is_wide_float(ours.at(name)); });
  if (values.empty()) return;
  const Cut cut(values.begin(), values.end());
  const NamedValues theirs = inspector.in_peer(values, cut, ours);
  const Lineage in_parts = inspector.lineage_with(cut);
  for (const Value& input : inspector.inputs()) ours.emplace(input.name, input);
  for (const std::string& name : values) {
    Origin origin = in_parts.of(name);
    if (is_coarse(origin)) continue;
    origin.step = residue_of(*origin.node, in_parts, ours);
    check.differences = compare_by_origin(ours.at(name), theirs.at(name), origin, {});
    if (check.differences.empty()) continue;
    check.divergence = divergence_at(in_parts, name);
    check.divergence->message += "\nThe outputs hide it on these inputs, but need not on others.";
    return;
  }
}

}  // namespace

void compare_node_by_node(const Inspector& inspector, const std::vector<std::string>& outputs, Check& check) {
  const Lineage& lineage = inspector.lineage();
  std::vector<std::string> values = lineage.upstream(outputs);
  std::erase_if(values, [&](const std::string& name) {
    return lineage.of(name).exact || lineage.of(name).constant || lineage.of(name).random;
  });
  try {
    if (!values.empty()) compare_nodes(inspector, values, check);
  } catch (const Error& error) {
    check.remarks.push_back(std::string("its nodes could not be compared one by one: ") + error.what());
  }
}

}  // namespace tools
