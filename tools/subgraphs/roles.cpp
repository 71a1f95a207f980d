#include "subgraphs/roles.hpp"

#include "subgraphs/seeded.hpp"
#include "values/element_type.hpp"

namespace tools::subgraphs {
namespace {

constexpr size_t kLongestShape = 8;

// For each operator, a bit for each input that carries structure although its type and size may not show it.
unsigned structural_inputs(const std::string& op) {
  static const std::map<std::string, unsigned> kInputs = {{"Clip", 0b110},
                                                          {"Compress", 0b10},
                                                          {"Dropout", 0b110},
                                                          {"GatherND", 0b10},
                                                          {"MaxUnpool", 0b110},
                                                          {"MelWeightMatrix", 0b11111},
                                                          {"NonMaxSuppression", 0b11100},
                                                          {"OneHot", 0b110},
                                                          {"Pad", 0b110},
                                                          {"Range", 0b111},
                                                          {"Resize", 0b1110},
                                                          {"Scatter", 0b10},
                                                          {"ScatterElements", 0b10},
                                                          {"ScatterND", 0b10},
                                                          {"Upsample", 0b10}};
  const auto found = kInputs.find(op);
  return found == kInputs.end() ? 0 : found->second;
}

}  // namespace

void add_roles(const Operation& node, Roles& roles) {
  const bool is_quantized = node.op.ends_with("uantizeLinear") || node.op.starts_with("QLinear");
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    Role& role = roles[node.inputs[i]];
    role.structure |= i < kLongestShape && (structural_inputs(node.op) >> i & 1) != 0;
    role.quantized |= is_quantized;
    if (i == 1 && (node.op == "Gather" || node.op == "GatherElements"))
      role.indexes = {node.inputs[0], node.integer("axis", 0)};
  }
  for (const Attribute& attribute : node.attributes) {
    if (!attribute.body) continue;
    for (const Operation& inner : attribute.body->nodes) add_roles(inner, roles);
  }
}

bool carries_structure(const Tensor& tensor, const Role& role) {
  const size_t count = element_count(tensor.shape);
  const ElementType& type = element_type(tensor.type);
  if (role.structure || count == 0 || type.family == Family::kBool || type.family == Family::kString ||
      type.type == WHITTLE_INT64)
    return true;
  if (type.type == WHITTLE_INT32)
    return role.indexes || (count <= kLongestShape && !(role.quantized && count > 1));
  if (count > 1 || type.family == Family::kComplex) return false;
  // A narrow float has too few digits to tell, and too few to give much away.
  return type.is_integer() ||
         (!role.quantized && (type.bits < 32 || is_plain_number(static_cast<double>(number_at(tensor, 0)))));
}

bool is_learned(const Operation& node, const Attribute& attribute) {
  if (node.domain != "ai.onnx.ml" || attribute.name.starts_with("keys_") || attribute.name == "kernel_params")
    return false;
  return !attribute.floats.empty() ||
         (attribute.tensor && element_type(attribute.tensor->type()).family == Family::kFloat);
}

}  // namespace tools::subgraphs
