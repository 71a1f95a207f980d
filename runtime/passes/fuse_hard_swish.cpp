// Replaces x * Clip(x + 3, 0, 6) / 6, as Paddle and TensorFlow export it, by HardSwish.
#include "passes/rewriter.hpp"

namespace whittle {
namespace {

bool is_bound(const Node& clip, size_t index, float expected) {
  const Shape* shape = clip.constant_shape(index);
  float bound = 0;
  return shape != nullptr && shape->rank() == 0 && clip.constant_float(index, bound) && bound == expected;
}

}  // namespace

bool fuse_hard_swish(Rewriter& rewriter, Node& node) {
  if (!is_plain(node, "Div") && !is_plain(node, "Mul")) return false;
  const Value* whole = node.outputs[0];
  const Node* product = plain_producer(
      node.is("Div") ? without_constant(whole, "Div", 6) : without_constant(whole, "Mul", 1.0F / 6), "Mul");
  if (product == nullptr) return false;
  for (Value* x : product->inputs) {
    const Node* clip = plain_producer(other_operand(product, x), "Clip");
    if (clip != nullptr && is_bound(*clip, 1, 0) && is_bound(*clip, 2, 6) &&
        without_constant(clip->input(0), "Add", 3) == x && Rewriter::can_emit("HardSwish")) {
      return Rewriter::replace(node, rewriter.add(rewriter.make("HardSwish", {x}, node)));
    }
  }
  return false;
}

}  // namespace whittle
