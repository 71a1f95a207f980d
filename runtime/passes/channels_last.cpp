// Keeps images channels last from one convolution to the next.
//
// A node that can work on that layout is converted to it, and a Transpose after the node restores its old
// result. The channels-last value is noted as the "twin" of that result, and later nodes read the twin
// instead. Only the transposes that something still reads survive.
#include "kernels/strided.hpp"
#include "kernels/window.hpp"
#include "passes/batch_norm.hpp"
#include "passes/quantized.hpp"
#include "passes/rewriter.hpp"

namespace whittle {
namespace {

// An input with fewer channels is not worth a Transpose: no fast kernel applies, and the general kernel
// transposes as it pads.
constexpr int64_t kLeastChannelsToTranspose = 16;

Value* transposed(Rewriter& rewriter, Value* value, const Shape& permutation, const Node& origin) {
  return rewriter.add(
      rewriter.make("Transpose", {value}, origin).set_ints(rewriter.region, "perm", permutation));
}

// Replaces `old`, the node's former result, by a Transpose of the channels-last `result`.
bool restore(Rewriter& rewriter, const Node& node, Value* old, Value* result, int rank) {
  Value* restored = transposed(rewriter, result, to_channels_first(rank), node);
  restored->note.twin = result;
  restored->note.rank = rank;
  redirect(*old, restored);
  return true;
}

// Gives a node whose inputs are now channels last a new output in that layout.
bool convert(Rewriter& rewriter, Node& node, int rank) {
  node.name = node.label();
  Value* old = node.outputs[0];
  node.outputs[0] = rewriter.graph.add_value(old->type);
  node.outputs[0]->producer = &node;
  return restore(rewriter, node, old, node.outputs[0], rank);
}

bool convert_conv(Rewriter& rewriter, Node& node) {
  const Shape* weights = node.constant_shape(1);
  if (weights == nullptr || weights->rank() < 3 || !Rewriter::can_emit("Transpose")) return false;
  const int rank = weights->rank();
  Value* input = node.input(0);
  if (input->note.twin == nullptr &&
      max((*weights)[1], node.get_int("group", 1)) >= kLeastChannelsToTranspose) {
    input->note.twin = transposed(rewriter, input, to_channels_last(rank), node);
    input->note.rank = rank;
  }
  node.fusion.channels_last_input = input->note.twin != nullptr;
  node.fusion.channels_last_output = true;
  if (input->note.twin != nullptr) node.set_input(rewriter.region, 0, input->note.twin);
  return convert(rewriter, node, rank);
}

// No Transpose is added for the input, because the kernel itself transposes one that is not channels last.
bool convert_quantized_conv(Rewriter& rewriter, Node& node) {
  const Shape* weights = node.constant_shape(3);
  if (weights == nullptr || weights->rank() < 3 || !Rewriter::can_emit("Transpose")) return false;
  Value* twin = node.input(0)->note.twin;
  node.fusion.channels_last_input = twin != nullptr;
  node.fusion.channels_last_output = true;
  if (twin != nullptr) node.set_input(rewriter.region, 0, twin);
  return convert(rewriter, node, weights->rank());
}

// The rank of the node's inputs if each has a twin of that rank or is a constant that broadcasts; else 0.
int common_rank(const Node& node, bool allow_constants) {
  int rank = 0;
  for (const Value* input : node.inputs) {
    if (input == nullptr || input->type != node.input(0)->type) return 0;
    if (input->note.twin != nullptr) rank = input->note.rank;
  }
  for (const Value* input : node.inputs) {
    const bool fits = input->note.twin != nullptr
                          ? input->note.rank == rank
                          : allow_constants && input->constant != nullptr && input->constant->rank() <= rank;
    if (!fits) return 0;
  }
  return rank;
}

bool convert_operands(Rewriter& rewriter, Node& node, int rank) {
  size_t copied = 0;
  for (const Value* input : node.inputs) copied += input->note.twin == nullptr ? input->constant->bytes() : 0;
  if (!rewriter.afford(copied)) return false;
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    Value* input = node.inputs[index];
    Value* twin = input->note.twin;
    if (twin == nullptr) {
      if (!rewriter.check(input->fetch())) return false;
      const Tensor& constant = *input->constant;
      Shape shape = Shape::filled(rank - constant.rank(), 1);
      shape.append(constant.shape());
      twin = rewriter.make_constant(permuted(shape, to_channels_last(rank)));
      if (twin == nullptr) return false;
      transpose(Workers(), sizeof(float), shape, to_channels_last(rank), constant.data(),
                twin->constant->data());
    }
    node.set_input(rewriter.region, index, twin);
  }
  return convert(rewriter, node, rank);
}

bool convert_concat(Rewriter& rewriter, Node& node) {
  const int rank = common_rank(node, false);
  Attribute* attribute = node.attribute("axis", Attribute::Kind::ints);
  if (rank == 0 || attribute == nullptr || attribute->count != 1) return false;
  const int64_t axis = *static_cast<const int64_t*>(attribute->data);
  if (axis < -rank || axis >= rank || !convert_operands(rewriter, node, rank)) return false;
  attribute->data =
      rewriter.region.make<int64_t>(to_channels_first(rank)[static_cast<int>((axis + rank) % rank)]);
  return true;
}

// A mean over all spatial axes that keeps them, as torch's newer exporter writes GlobalAveragePool.
bool convert_mean(Rewriter& rewriter, Node& node, int rank) {
  uint32_t axes = 0;
  const Ints listed = reduced_axes(node);
  if (listed.size() > kMaxRank) return false;
  const Status status = resolve_axes(listed, rank, axes);
  status.discard();
  if (!status.ok() || axes != (1U << rank) - 4 || !Rewriter::can_emit("GlobalAveragePool")) return false;
  Node& pool = rewriter.make("GlobalAveragePool", {node.input(0)->note.twin}, node);
  pool.fusion.channels_last_input = true;
  return restore(rewriter, node, node.outputs[0], rewriter.add(pool), rank);
}

bool convert_batch_norm(Rewriter& rewriter, Node& node, int rank) {
  BatchNorm norm;
  if (!norm.match(node) || !rewriter.afford(6 * norm.channels() * sizeof(float)) ||
      !Rewriter::can_emit("Mul") || !Rewriter::can_emit("Add"))
    return false;
  Value* scale = rewriter.make_constant({norm.channels()});
  Value* shift = rewriter.make_constant({norm.channels()});
  if (scale == nullptr || shift == nullptr) return false;
  for (int64_t channel = 0; channel < norm.channels(); ++channel) {
    scale->constant->data<float>()[channel] = norm.scale(channel);
    shift->constant->data<float>()[channel] = norm.shift(channel);
  }
  Value* scaled = rewriter.add(rewriter.make("Mul", {node.input(0)->note.twin, scale}, node));
  return restore(rewriter, node, node.outputs[0], rewriter.add(rewriter.make("Add", {scaled, shift}, node)),
                 rank);
}

}  // namespace

bool channels_last(Rewriter& rewriter, Node& node) {
  // Some operators of com.microsoft are channels last in the file.
  if (node.fusion.channels_last_input) return false;
  if (is_open(node, "Conv")) return convert_conv(rewriter, node);
  if (node.is("QLinearConv")) return convert_quantized_conv(rewriter, node);
  if (is_open(node, "Concat")) return convert_concat(rewriter, node);
  if (node.has(kElementwise) && is_open(node) && node.outputs[0]->type == node.input(0)->type) {
    // Before opset 7, operands were not broadcast from the last axis.
    const bool broadcasts = node.inputs.size() == 1 || node.opset >= 7 || node.domain != Domain::onnx;
    const int rank = broadcasts ? common_rank(node, true) : 0;
    return rank > 0 && convert_operands(rewriter, node, rank);
  }

  const Value* input = node.input(0);
  if (input == nullptr || input->note.twin == nullptr || node.outputs.size() != 1) return false;
  const int rank = input->note.rank;
  if (is_open(node, "ReduceMean")) return convert_mean(rewriter, node, rank);
  if (is_open(node, "BatchNormalization")) return convert_batch_norm(rewriter, node, rank);
  if (node.has(kTakesChannelsLast) && (is_open(node) || node.is("MaxPool"))) {
    node.fusion.channels_last_input = true;
  } else if (!(node.has(kKeepsLayout) && is_open(node)) && !is_per_tensor(&node, "QuantizeLinear") &&
             !is_per_tensor(&node, "DequantizeLinear")) {
    return false;
  }
  node.set_input(rewriter.region, 0, input->note.twin);
  return convert(rewriter, node, rank);
}

}  // namespace whittle
