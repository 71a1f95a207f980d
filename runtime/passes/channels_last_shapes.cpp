// The rules of channels_last for the operators that read or change an image's shape.
#include "kernels/strided.hpp"
#include "passes/twins.hpp"

namespace whittle {
namespace {

constexpr char kRegroup[] = "Regroup";

// Whether the node is a Shape of all axes that reads a twin.
bool is_shape_of_image(const Node* node) {
  return node != nullptr && node->is("Shape") && node->fusion.channels_last_input && node->attributes.empty();
}

// How many numbers a Reshape's target lists, or 0 if that is not known.
int64_t length_of(const Value& target) {
  if (target.constant != nullptr) return target.constant->count();
  if (is_shape_of_image(target.producer)) return target.producer->input(0)->note.rank;
  if (target.producer == nullptr || !target.producer->is("Concat")) return 0;
  int64_t length = 0;
  for (const Value* piece : target.producer->inputs) {
    // A target has one axis, so what an Unsqueeze gives it was a scalar.
    const bool single = piece != nullptr && piece->producer != nullptr && piece->producer->is("Unsqueeze");
    if (!single && (piece == nullptr || piece->constant == nullptr)) return 0;
    length += single ? 1 : piece->constant->count();
  }
  return length;
}

// The node's `allowzero`, or -1 unless it is a Reshape that can be dropped.
int64_t allow_zero_of(const Node* node) {
  if (node == nullptr || !node->is("Reshape") || node->refused || node->input(1) == nullptr) return -1;
  const bool allows = node->get_int("allowzero", 0) == 1;
  return !fully_read(*node) ? -1 : allows ? 1 : 0;
}

Node& make_regroup(Rewriter& rewriter, Span<Value* const> inputs, Ints order, Ints allow_zero,
                   const Node& origin) {
  Node& node = rewriter.make(kRegroup, inputs, origin);
  node.domain = Domain::internal;
  return node.set_ints(rewriter.region, "perm", order).set_ints(rewriter.region, "allowzero", allow_zero);
}

// Transpose(Reshape(image)).
bool start_regrouping(Rewriter& rewriter, Node& node) {
  const Node* reshape = node.input(0)->uses == 1 ? node.input(0)->producer : nullptr;
  const int64_t allow_zero = allow_zero_of(reshape);
  if (allow_zero < 0 || !comes_from_twin(reshape->input(0))) return false;
  const Shape order = permutation_of(node);
  if (order.rank() == 0 || !Rewriter::can_emit(kRegroup, Domain::internal)) return false;
  const Value::Note image = reshape->input(0)->note;
  image.twin->note.rank = image.rank;
  return Rewriter::replace(
      node, rewriter.add(make_regroup(rewriter, {image.twin, reshape->input(1)}, order, {allow_zero}, node)));
}

// A Reshape that brings such a result, of more axes, back to the image's rank.
bool finish_regrouping(Rewriter& rewriter, Node& node) {
  const Node* first = node.input(0)->uses == 1 ? node.input(0)->producer : nullptr;
  if (first == nullptr || first->domain != Domain::internal || !same(first->op, kRegroup) ||
      first->input(2) != nullptr)
    return false;
  const int rank = first->input(0)->note.rank;
  const Ints order = first->get_ints("perm");
  const int64_t allow_zero = allow_zero_of(&node);
  if (allow_zero < 0 || length_of(*node.input(1)) != rank || static_cast<int>(order.size()) <= rank ||
      order[0] != 0)
    return false;
  Node& whole = make_regroup(rewriter, {first->input(0), first->input(1), node.input(1)}, order,
                             {first->get_int("allowzero", 0), allow_zero}, node);
  return restore(rewriter, node, node.outputs[0], rewriter.add(whole), rank);
}

}  // namespace

bool merge_transpose(Rewriter& rewriter, Node& node) {
  const Shape order = permutation_of(node);
  const int rank = order.rank();
  if (rank < 3) return false;
  Value* input = node.input(0);
  if (twin_of(input) != nullptr && input->note.rank == rank) {
    if (order == to_channels_last(rank)) return Rewriter::replace(node, input->note.twin);
    if (comes_from_twin(input))
      return Rewriter::replace(
          node, transposed(rewriter, input->note.twin, permuted(to_channels_first(rank), order), node));
  }
  // The file itself has this image channels last, and so it is wanted again.
  Value::Note& result = node.outputs[0]->note;
  if (result.rank == 0 || order != to_channels_first(rank)) return false;
  result = {input, rank};
  return true;
}

// Shape, and the ConstantOfShape after one that makes a tensor like the image.
bool convert_shape(Rewriter& rewriter, Node& node) {
  if (node.is("Shape") && comes_from_twin(node.input(0))) {
    const Value::Note image = node.input(0)->note;
    image.twin->note.rank = image.rank;
    node.fusion.channels_last_input = true;
    node.set_input(rewriter.region, 0, image.twin);
    return true;
  }
  const Node* shape = node.is("ConstantOfShape") ? node.input(0)->producer : nullptr;
  if (!is_shape_of_image(shape)) return false;
  node.set_input(rewriter.region, 0, rewriter.add(rewriter.make("Shape", {shape->input(0)}, *shape)));
  return convert(rewriter, node, shape->input(0)->note.rank);
}

// Squeeze and Unsqueeze of spatial axes, which exporters put around an operator that lacks a form for one
// axis.
bool convert_squeeze(Rewriter& rewriter, Node& node) {
  const bool adds = node.is("Unsqueeze");
  if ((!adds && !node.is("Squeeze")) || !comes_from_twin(node.input(0))) return false;
  const Ints listed = node.input(1) == nullptr      ? node.get_ints("axes")
                      : node.constant(1) != nullptr ? node.constant(1)->ints()
                                                    : Ints();
  if (listed.empty() || listed.size() > kMaxRank || !fully_read(node)) return false;
  const Value::Note image = node.input(0)->note;
  const int count = static_cast<int>(listed.size());
  const int rank = image.rank + (adds ? count : -count);
  const int wider = max(rank, image.rank);
  uint32_t axes = 0;
  const Status status = resolve_axes(listed, wider, axes);
  status.discard();
  if (!status.ok() || rank < 3 || (axes & 3) != 0) return false;
  Value* moved = rewriter.make_constant({count}, DType::i64);
  if (moved == nullptr) return false;
  for (int at = 0; at < count; ++at) moved->constant->data<int64_t>()[at] = (listed[at] + wider) % wider - 1;
  return restore(rewriter, node, node.outputs[0],
                 rewriter.add(rewriter.make(node.op, {image.twin, moved}, node)), rank);
}

// Reshape(InstanceNormalization(Reshape(image))).
bool convert_group_norm(Rewriter& rewriter, Node& node) {
  static constexpr char kNorm[] = "ReshapedNorm";
  const Node* norm = sole_producer(node.input(0), "InstanceNormalization");
  const Node* first = norm != nullptr ? sole_producer(norm->input(0), "Reshape") : nullptr;
  const int64_t allow_zero[] = {allow_zero_of(first), first != nullptr ? allow_zero_of(&node) : -1};
  if (min(allow_zero[0], allow_zero[1]) < 0 || !comes_from_twin(first->input(0))) return false;
  const Value::Note image = first->input(0)->note;
  const float epsilon = norm->get_float("epsilon", 1e-5F);
  if (length_of(*node.input(1)) != image.rank || !fully_read(*norm) ||
      !Rewriter::can_emit(kNorm, Domain::internal))
    return false;
  Node& fused = rewriter.make(
      kNorm, {image.twin, norm->input(1), norm->input(2), first->input(1), node.input(1)}, *norm);
  fused.domain = Domain::internal;
  fused.set_float(rewriter.region, "epsilon", epsilon)
      .set_ints(rewriter.region, "allowzero", {allow_zero, 2});
  return restore(rewriter, node, node.outputs[0], rewriter.add(fused), image.rank);
}

bool convert_regrouping(Rewriter& rewriter, Node& node) {
  return node.is("Transpose") ? start_regrouping(rewriter, node)
                              : node.is("Reshape") && finish_regrouping(rewriter, node);
}

}  // namespace whittle
