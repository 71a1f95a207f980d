// Replaces x * Sigmoid(x) by Swish.
#include "passes/rewriter.hpp"

namespace whittle {

bool fuse_swish(Rewriter& rewriter, Node& node) {
  if (!is_plain(node, "Mul")) return false;
  for (Value* x : node.inputs) {
    const Node* sigmoid = plain_producer(other_operand(&node, x), "Sigmoid");
    if (sigmoid != nullptr && sigmoid->input(0) == x && Rewriter::can_emit("Swish")) {
      return Rewriter::replace(node, rewriter.add(rewriter.make("Swish", {x}, node)));
    }
  }
  return false;
}

}  // namespace whittle
