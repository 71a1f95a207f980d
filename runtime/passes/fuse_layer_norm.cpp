// d / Sqrt(ReduceMean(Pow(d, 2)) + epsilon) * scale + bias, where d = x - ReduceMean(x), as exporters write
// LayerNormalization before opset 17.
#include "passes/rewriter.hpp"

namespace whittle {
namespace {

// Returns x if the value is ReduceMean(x) over the last axis with keepdims. Otherwise null.
Value* without_mean(const Value* value) {
  const Node* node = value != nullptr ? value->producer : nullptr;
  if (node == nullptr || !is_open(*node, "ReduceMean")) return nullptr;
  const Ints axes = reduced_axes(*node);
  return axes.size() == 1 && axes[0] == -1 ? node->input(0) : nullptr;
}

// Splits a binary node's operands into a constant vector and the other one, which it returns.
Value* without_vector(const Node* node, Value*& vector) {
  for (size_t side = 0; node != nullptr && side < 2; ++side) {
    vector = node->inputs[side];
    if (vector->constant != nullptr && vector->constant->rank() == 1) return node->inputs[1 - side];
  }
  return nullptr;
}

}  // namespace

bool fuse_layer_norm(Rewriter& rewriter, Node& node) {
  if (!is_plain(node, "Add")) return false;
  Value* bias = nullptr;
  Value* scale = nullptr;
  const Node* divide =
      plain_producer(without_vector(plain_producer(without_vector(&node, bias), "Mul"), scale), "Div");
  if (divide == nullptr) return false;
  const Value* centred = divide->input(0);
  const Node* subtract = plain_producer(centred, "Sub");
  const Node* root = plain_producer(divide->input(1), "Sqrt");
  if (subtract == nullptr || root == nullptr || without_mean(subtract->input(1)) != subtract->input(0))
    return false;

  float epsilon = 0;
  const Value* squares = without_mean(without_scalar(root->input(0), "Add", epsilon));
  if (without_constant(squares, "Pow", 2) != centred &&
      other_operand(plain_producer(squares, "Mul"), centred) != centred)
    return false;
  if (!Rewriter::can_emit("LayerNormalization")) return false;
  Node& fused = rewriter.make("LayerNormalization", {subtract->input(0), scale, bias}, node);
  fused.fusion.widens = true;
  return Rewriter::replace(node, rewriter.add(fused.set_float(rewriter.region, "epsilon", epsilon)));
}

}  // namespace whittle
