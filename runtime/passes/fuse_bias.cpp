// MatMul(x, constant) + constant vector: the product's sums start from the vector.
#include "passes/rewriter.hpp"

namespace whittle {

bool fuse_bias(Rewriter& rewriter, Node& node) {
  if (!is_plain(node, "Add")) return false;
  for (Value* result : node.inputs) {
    Node* product = fusable_producer(result);
    Value* bias = other_operand(&node, result);
    if (product == nullptr || !product->is("MatMul") || product->inputs.size() > Fusion::kBiasInput ||
        bias->constant == nullptr ||
        bias->constant->shape() !=
            Shape{product->constant_shape(1)->back(product->fusion.transposed_right ? 1 : 0)}) {
      continue;
    }
    product->set_input(rewriter.region, Fusion::kBiasInput, bias);
    return Rewriter::replace(node, result);
  }
  return false;
}

}  // namespace whittle
