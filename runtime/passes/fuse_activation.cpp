// Merges an elementwise function into the Conv or MatMul before it. Relu and Clip become a clamp in
// registers. Any other function is applied to each block of the result while the block is in the cache.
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
  } else if (node.has(kUnary) && is_open(node)) {
    fusion.activation = &node;
  } else {
    return false;
  }
  product->fusion = fusion;
  Rewriter::replace(node, node.input(0));
  // The node has left the graph, but preparing it still needs the type of its input, so it gets a
  // placeholder.
  if (fusion.activation != nullptr)
    node.set_input(rewriter.region, 0, rewriter.graph.add_value({DType::f32}));
  return true;
}

}  // namespace whittle
