// MatMul(x, constant) + constant vector: the product's sums start from the vector.
#include "passes/rewriter.hpp"

namespace whittle {

bool fuse_bias(Rewriter& rewriter, Node& node) {
  if (!is_plain(node, "Add")) return false;
  for (Value* result : node.inputs) {
    Node* product = fusable_producer(result);
    Value* bias = other_operand(&node, result);
    if (product == nullptr || product->input(Fusion::kBiasInput) != nullptr || bias->constant == nullptr ||
        bias->constant->shape() != Shape{weight_columns(*product)}) {
      continue;
    }
    product->set_input(rewriter.region, Fusion::kBiasInput, bias);
    return Rewriter::replace(node, result);
  }
  return false;
}

}  // namespace whittle
