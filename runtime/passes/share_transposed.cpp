// MatMul(x, Transpose(constant)) packs the constant as it is, without a transposed copy. A language model
// looks its tokens up in the same table, so its Gather reads the packed form too and the table is held once.
//
// The table's `note.rank` is set once a product packs it. Until then, the Gathers from the table wait in a
// linked list: the table's `note.twin` is the latest Gather's result, whose `note.twin` is the result of the
// Gather before, and so on.
#include "passes/rewriter.hpp"

namespace whittle {
namespace {

bool is_matrix(const Shape* shape) { return shape != nullptr && shape->rank() == 2; }

bool absorb_transpose(Rewriter& rewriter, Node& product) {
  const Node* transpose = sole_producer(product.input(1), "Transpose");
  if (transpose == nullptr || !is_matrix(transpose->constant_shape(0))) return false;
  const Ints axes = transpose->get_ints("perm");
  if ((!axes.empty() && (axes.size() != 2 || axes[0] != 1 || axes[1] != 0)) || !fully_read(*transpose))
    return false;
  product.fusion.transposed_right = !product.fusion.transposed_right;
  product.set_input(rewriter.region, 1, transpose->input(0));
  return true;
}

// Converts the Gathers that wait for the table, if a product packs it.
bool gather_from_packed(Rewriter& rewriter, Value& table) {
  bool changed = false;
  while (table.note.rank != 0 && table.note.twin != nullptr && rewriter.status().ok() &&
         Rewriter::can_emit("PackedGather", Domain::internal)) {
    Node& node = *table.note.twin->producer;
    table.note.twin = table.note.twin->note.twin;
    Node& gather = rewriter.make("PackedGather", {node.input(1), &table}, node);
    gather.domain = Domain::internal;
    changed = Rewriter::replace(node, rewriter.add(gather));
  }
  return changed;
}

}  // namespace

bool share_transposed(Rewriter& rewriter, Node& node) {
  if (is_open(node, "Gather") && is_matrix(node.constant_shape(0)) && node.get_int("axis", 0) == 0 &&
      fully_read(node)) {
    Value& table = *node.input(0);
    node.outputs[0]->note.twin = table.note.twin;
    table.note.twin = node.outputs[0];
    return gather_from_packed(rewriter, table);
  }
  if (!is_plain(node, "MatMul")) return false;
  const bool absorbed = absorb_transpose(rewriter, node);
  if (!node.fusion.transposed_right || !is_matrix(node.constant_shape(1))) return absorbed;
  node.input(1)->note.rank = 2;
  return gather_from_packed(rewriter, *node.input(1)) || absorbed;
}

}  // namespace whittle
