// Conv or MatMul + another tensor: the product adds it before it stores.
#include "passes/rewriter.hpp"

namespace whittle {
namespace {

bool takes_residual(const Node& node) {
  if (node.input(Fusion::kResidualInput) != nullptr) return false;
  // The depthwise kernel takes none, and is worth more.
  return node.is("MatMul") || (node.fusion.channels_last_output && (*node.constant_shape(1))[1] > 1);
}

}  // namespace

bool fuse_residual(Rewriter& rewriter, Node& node) {
  if ((!is_plain(node, "Add") && !is_plain(node, "Sum")) || node.inputs.size() != 2) return false;
  for (Value* result : node.inputs) {
    Node* product = fusable_producer(result);
    if (product == nullptr || !takes_residual(*product)) continue;
    product->set_input(rewriter.region, Fusion::kResidualInput, other_operand(&node, result));
    return Rewriter::replace(node, result);
  }
  return false;
}

}  // namespace whittle
