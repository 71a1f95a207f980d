// MatMul(x, Transpose(constant)) packs the constant as it is, without a transposed copy. A language model
// looks its tokens up in the same table, so its Gather reads the packed form too and the table is held once.
#include "passes/rewriter.hpp"

namespace whittle {
namespace {

bool absorb_transpose(Node& product) {
  const Node* transpose = sole_producer(product.input(1), "Transpose");
  if (transpose == nullptr || transpose->constant_shape(0) == nullptr ||
      transpose->constant_shape(0)->rank() != 2)
    return false;
  const Ints axes = transpose->get_ints("perm");
  if ((!axes.empty() && Shape(axes) != Shape{1, 0}) || !fully_read(*transpose)) return false;
  product.fusion.transposed_right = !product.fusion.transposed_right;
  // The Transpose's use of the constant passes to the product.
  product.inputs[1] = transpose->input(0);
  return true;
}

bool gather_from_packed(Rewriter& rewriter, Value* table) {
  bool changed = false;
  for (const Node* node : List<Node*>(rewriter.graph.nodes)) {
    if (node->input(0) != table || !is_open(*node, "Gather") || node->outputs[0]->replacement != nullptr ||
        node->get_int("axis", 0) != 0 || !fully_read(*node) ||
        !Rewriter::can_emit("PackedGather", Domain::internal)) {
      continue;
    }
    Node& gather = rewriter.make("PackedGather", {node->input(1), table}, *node);
    gather.domain = Domain::internal;
    changed = Rewriter::replace(*node, rewriter.add(gather));
  }
  return changed;
}

}  // namespace

bool share_transposed(Rewriter& rewriter, Node& node) {
  if (!is_plain(node, "MatMul")) return false;
  const bool absorbed = absorb_transpose(node);
  const Shape* table = node.constant_shape(1);
  const bool shared =
      node.fusion.transposed_right && table != nullptr && table->rank() == 2 && node.input(1)->uses > 1;
  return (shared && gather_from_packed(rewriter, node.input(1))) || absorbed;
}

}  // namespace whittle
