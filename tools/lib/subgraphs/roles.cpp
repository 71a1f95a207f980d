#include "subgraphs/roles.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "subgraphs/attributes.hpp"
#include "values/element_type.hpp"

namespace tools::subgraphs {
namespace {

constexpr size_t kLongestShape = 8;
constexpr size_t kLongestPads = 2 * kLongestShape;
constexpr long double kLargestSize = 1 << 20;
// Axes, ranks and small factors. A larger number may be someone's key or count.
constexpr long double kLargestPlainInteger = 16;

// For each operator, a bit for each input that carries structure.
unsigned structural_inputs(const std::string& op) {
  static const std::map<std::string, unsigned> kInputs = {{"Adagrad", 0b10},
                                                          {"Adam", 0b10},
                                                          {"AffineGrid", 0b10},
                                                          {"Attention", 1 << 6},
                                                          {"BlackmanWindow", 0b1},
                                                          {"CenterCropPad", 0b10},
                                                          {"Col2Im", 0b110},
                                                          {"ConstantOfShape", 0b1},
                                                          {"CumProd", 0b10},
                                                          {"CumSum", 0b10},
                                                          {"DFT", 0b110},
                                                          {"Dropout", 0b110},
                                                          {"DynamicQuantizeLSTM", 1 << 4},
                                                          {"Expand", 0b10},
                                                          {"GRU", 1 << 4},
                                                          {"GroupQueryAttention", 0b11 << 5},
                                                          {"HammingWindow", 0b1},
                                                          {"HannWindow", 0b1},
                                                          {"LSTM", 1 << 4},
                                                          {"Loop", 0b1},
                                                          {"MaxUnpool", 0b100},
                                                          {"MelWeightMatrix", 0b11111},
                                                          {"Momentum", 0b10},
                                                          {"NonMaxSuppression", 0b100},
                                                          {"OneHot", 0b10},
                                                          {"Pad", 0b1010},
                                                          {"RNN", 1 << 4},
                                                          {"Range", 0b111},
                                                          {"Reshape", 0b10},
                                                          {"Resize", 0b1110},
                                                          {"ReverseSequence", 0b10},
                                                          {"STFT", 0b1010},
                                                          {"SequenceAt", 0b10},
                                                          {"SequenceErase", 0b10},
                                                          {"SequenceInsert", 0b100},
                                                          {"Slice", 0b11110},
                                                          {"Split", 0b10},
                                                          {"SplitToSequence", 0b10},
                                                          {"Squeeze", 0b10},
                                                          {"TensorScatter", 0b100},
                                                          {"Tile", 0b110},
                                                          {"TopK", 0b10},
                                                          {"Trilu", 0b10},
                                                          {"Unsqueeze", 0b10},
                                                          {"Upsample", 0b10}};
  const auto found = kInputs.find(op);
  if (found != kInputs.end()) return found->second;
  return op.starts_with("Reduce") ? 0b10 : 0;
}

// Whether the node computes structure. Only short lists of integers or booleans count, since floats that lead
// to a size may be learned data.
bool makes_structure(const Operation& node, const Facts& facts, Roles& roles) {
  return node.op != "Shape" && node.op != "Size" && std::ranges::any_of(node.outputs, [&](Id output) {
           const auto fact = facts.find(output);
           if (fact == facts.end() || !(roles[output].structure || roles[output].feeds_structure))
             return false;
           const whittle_type type = fact->second.value.type;
           return (type == WHITTLE_INT64 || type == WHITTLE_INT32 || type == WHITTLE_BOOL) &&
                  element_count(fact->second.shape()) <= kLongestPads;
         });
}

// For an operator of com.microsoft: the input whose rows this one picks, or 0.
size_t table_of(const Operation& node, size_t input) {
  if (node.domain != "com.microsoft") return 0;
  if (node.op.ends_with("EmbedLayerNormalization") && input <= 1) return 2 + (2 * input);
  if (node.op == "EmbedLayerNormalization" && input == 8) return 3;
  return node.op == "RotaryEmbedding" && input == 1 ? 2 : 0;
}

void add_roles(const Operation& node, const Facts& facts, Roles& roles) {
  const bool is_quantized = node.op.ends_with("uantizeLinear") || node.op.starts_with("DynamicQuantize") ||
                            node.op.starts_with("QLinear") || node.op == "MatMulIntegerToFloat" ||
                            node.op == "QAttention" || node.op == "QEmbedLayerNormalization" ||
                            node.op == "QGemm";
  const bool feeds_structure = makes_structure(node, facts, roles);
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    Role& role = roles[node.inputs[i]];
    role.structure |= i < kLongestShape && (structural_inputs(node.op) >> i & 1) != 0;
    role.feeds_structure |= feeds_structure;
    role.quantized |= is_quantized;
    if (i == 0) role.keys = std::max(role.keys, key_count(node));
    if (const size_t table = table_of(node, i); table != 0 && table < node.inputs.size())
      role.indexes = {node.inputs[table], 0};
    if (i != 1) continue;
    role.divisor |= node.op == "Div" || node.op == "Mod";
    if (node.op == "Gather" || node.op == "GatherElements")
      role.indexes = {node.inputs[0], node.integer("axis", 0)};
    if (node.op == "GatherBlockQuantized") role.indexes = {node.inputs[0], node.integer("gather_axis", 0)};
    if (node.op == "GatherND" || node.op == "MaxUnpool" || node.op.starts_with("Scatter"))
      role.places_for = &node;
  }
  for (const Attribute& attribute : node.attributes) {
    if (!attribute.body) continue;
    for (const Operation& inner : attribute.body->nodes | std::views::reverse) add_roles(inner, facts, roles);
  }
}

// The limits of int32 and int64 pass too, since exporters use them to mean "to the end".
bool all_within(const Tensor& tensor, long double limit) {
  return std::ranges::all_of(std::views::iota(size_t{0}, number_count(tensor)), [&](size_t i) {
    const long double size = std::abs(number_at(tensor, i));
    return size <= limit || std::abs(size - 0x1p31L) <= 1 || std::abs(size - 0x1p63L) <= 2;
  });
}

}  // namespace

Roles find_roles(std::span<const Operation* const> nodes, const Facts& facts) {
  Roles roles;
  for (const Operation* node : nodes | std::views::reverse) add_roles(*node, facts, roles);
  return roles;
}

bool carries_structure(const Tensor& tensor, const Role& role) {
  const size_t count = element_count(tensor.shape);
  const ElementType& type = element_type(tensor.type);
  if (role.structure || count == 0) return true;
  if (type.family == Family::kString || type.family == Family::kComplex || role.keys != 0) return false;
  if (type.family == Family::kBool) return count <= (role.feeds_structure ? kLongestPads : 1);
  if (type.family == Family::kFloat) {
    // A narrow float is kept: it has too few digits to tell whether it was learned, or to reveal much.
    return count == 1 && !role.quantized &&
           (type.bits < 32 || is_plain_number(static_cast<double>(number_at(tensor, 0))));
  }
  if (type.bits <= 8) return count == 1;  // a zero point
  if (role.feeds_structure && count <= kLongestPads) return all_within(tensor, kLargestSize);
  return count == 1 && all_within(tensor, kLargestPlainInteger);
}

}  // namespace tools::subgraphs
