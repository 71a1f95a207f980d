// An elementwise function of a Conv or MatMul. Relu and Clip become a clamp in registers; any other is
// applied to each block of the result while it is in the cache.
#include "passes/rewriter.hpp"

namespace whittle {

bool fuse_activation(Rewriter& rewriter, Node& node) {
  Node* product = fusable_producer(node.input(0));
  if (product == nullptr) return false;
  Fusion fusion = product->fusion;
  if (is_plain(node, "Relu")) {
    fusion.low = 0;
  } else if (is_open(node, "Clip")) {
    if (node.opset >= 6) {
      // A missing bound is the largest finite number.
      fusion.high = __FLT_MAX__;
      fusion.low = -fusion.high;
    }
    if (node.opset < 11) {
      fusion.low = node.get_float("min", fusion.low);
      fusion.high = node.get_float("max", fusion.high);
    }
    if (!node.constant_float(1, fusion.low) || !node.constant_float(2, fusion.high) || !fully_read(node))
      return false;
  } else {
    // Preparing tells whether the node is elementwise, and no later pass changes a node with one input.
    if (node.inputs.size() != 1 ||
        !rewriter.check(node.blame(rewriter.loader.prepare(rewriter.graph, node))) || node.unary == nullptr) {
      return false;
    }
    fusion.activation = &node;
  }
  product->fusion = fusion;
  return Rewriter::replace(node, node.input(0));
}

}  // namespace whittle
