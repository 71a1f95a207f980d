// Merges the addition of another tensor, the residual, into a Conv or MatMul, which adds it before storing
// its result.
#include "passes/rewriter.hpp"

namespace whittle {
namespace {

bool takes_residual(const Node& node) {
  if (node.input(Fusion::kResidualInput) != nullptr) return false;
  // A Conv with one channel per group is left alone: the depthwise kernel cannot add a residual, and using
  // that kernel saves more time than this fusion would.
  return !node.is("Conv") || (node.fusion.channels_last_output && (*node.constant_shape(1))[1] > 1);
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
