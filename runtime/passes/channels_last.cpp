// Keeps images channels last from one convolution to the next.
//
// A node that can work on that layout is converted to it, and a Transpose after the node restores its old
// result. The channels-last value is noted as the "twin" of that result, and later nodes read the twin
// instead. Only the transposes that something still reads survive.
//
// The pass's own gate covers convolutions, f32 elementwise operators on twins, and the operators that declare
// kTakesChannelsLast. Each further rule has a gate of its own.
#include <cc/gates.h>

#include "kernels/strided.hpp"
#include "kernels/window.hpp"
#include "passes/batch_norm.hpp"
#include "passes/quantized.hpp"
#include "passes/twins.hpp"

#include CC_DOMAIN(ops_conv_transpose)
#include CC_DOMAIN(ops_resize)
#include CC_DOMAIN(passes)

// Tries a rule, and passes its gate only if it applied.
#define WHITTLE_RULE(gate, applied) (CC_KEPT(passes, gate) && (applied) && CC_OPTIONAL(passes, gate))

namespace whittle {
namespace {

// These rules read the ranks of values that have no twin.
// NOLINTNEXTLINE(misc-redundant-expression): they are the same only in the full build
constexpr bool kNotesRanks = CC_KEPT(passes, "channels_last.operands") ||
                             CC_KEPT(passes, "channels_last.transpose") ||
                             CC_KEPT(passes, "channels_last.concat");

constexpr bool kResizes = CC_KEPT(ops_resize, "Resize");
constexpr bool kTransposedConvs = CC_KEPT(ops_conv_transpose, "ConvTranspose");

// An input with fewer channels is not worth a Transpose: no fast kernel applies, and the general kernel
// transposes as it pads.
constexpr int64_t kLeastChannelsToTranspose = 16;

bool convert_conv(Rewriter& rewriter, Node& node, const Shape& weights) {
  if (!Rewriter::can_emit("Transpose")) return false;
  Value* input = node.input(0);
  // The other convolutions' kernels transpose an input themselves.
  if (twin_of(input) == nullptr && node.is("Conv") &&
      max(weights[1], node.get_int("group", 1)) >= kLeastChannelsToTranspose)
    add_twin(rewriter, *input, weights.rank(), node);
  node.fusion.channels_last_input = twin_of(input) != nullptr;
  if (node.fusion.channels_last_input) node.set_input(rewriter.region, 0, input->note.twin);
  // It copies its results into place anyway, so it can write an output of the graph as that has to be.
  if (kTransposedConvs && node.is("ConvTranspose") && node.outputs[0]->is_output)
    return node.fusion.channels_last_input;
  node.fusion.channels_last_output = true;
  return convert(rewriter, node, weights.rank());
}

// For an operator whose first input is its only image.
bool convert_first_input(Rewriter& rewriter, Node& node) {
  const Value::Note note = node.input(0)->note;
  node.fusion.channels_last_input = node.has(kTakesChannelsLast);
  node.set_input(rewriter.region, 0, note.twin);
  return drops_axes(node) || convert(rewriter, node, note.rank);
}

// A convolution of integers whose result is not bytes, and the DynamicQuantizeLinear before one.
bool convert_integers(Rewriter& rewriter, Node& node) {
  if (node.is("ConvInteger") || (node.domain == Domain::internal && same(node.op, "ScaledConvInteger"))) {
    const Shape* weights = node.constant_shape(1);
    return weights != nullptr && weights->rank() >= 3 && convert_conv(rewriter, node, *weights);
  }
  if (!node.is("DynamicQuantizeLinear") || twin_of(node.input(0)) == nullptr) return false;
  const Value::Note image = node.input(0)->note;
  Value* old = node.outputs[0];
  node.name = node.label();
  node.set_input(rewriter.region, 0, image.twin);
  node.outputs[0] = rewriter.graph.add_value(old->type);
  node.outputs[0]->producer = &node;
  return restore(rewriter, node, old, node.outputs[0], image.rank);
}

// What it takes to make an operand of an elementwise node channels last, from the least to the most.
enum Effort : uint8_t { kNothing, kNewConstant, kTranspose, kImpossible };

Effort effort_for(const Value* operand, int rank) {
  if (operand == nullptr) return kImpossible;
  if (twin_of(operand) != nullptr) return operand->note.rank == rank ? kNothing : kImpossible;
  if (const Tensor* constant = operand->constant)
    return constant->rank() > rank ? kImpossible : constant->count() == 1 ? kNothing : kNewConstant;
  return kNotesRanks && operand->note.rank != 0 && max(operand->note.rank, -operand->note.rank) <= rank
             ? kTranspose
             : kImpossible;
}

// Null if memory ran out.
Value* transposed_constant(Rewriter& rewriter, Value& value, int rank) {
  if (!rewriter.check(value.fetch())) return nullptr;
  const Tensor& constant = *value.constant;
  Shape shape = Shape::filled(rank - constant.rank(), 1);
  shape.append(constant.shape());
  Value* twin = rewriter.make_constant(permuted(shape, to_channels_last(rank)), constant.type());
  if (twin != nullptr)
    transpose(Workers(), size_of(constant.type()), shape, to_channels_last(rank), constant.data(),
              twin->constant->data());
  return twin;
}

Value* transposed_operand(Rewriter& rewriter, Value& value, int rank, const Node& user) {
  const bool exact = value.note.rank == rank;
  if (value.note.twin == nullptr || value.note.rank != -rank) add_twin(rewriter, value, rank, user);
  value.note.twin->producer->fusion.widens = !exact;
  if (!exact) value.note.rank = -rank;
  return value.note.twin;
}

template <Effort Most>
bool convert_operands(Rewriter& rewriter, Node& node, int rank) {
  size_t copied = 0;
  for (const Value* input : node.inputs)
    copied += Most >= kNewConstant && effort_for(input, rank) == kNewConstant ? input->constant->bytes() : 0;
  if (!rewriter.afford(copied)) return false;
  for (size_t index = 0; index < node.inputs.size() && rewriter.check(rewriter.region.check()); ++index) {
    Value* input = node.inputs[index];
    const Effort effort = Most == kNothing ? kNothing : effort_for(input, rank);
    Value* twin = effort == kNothing ? twin_of(input)
                  : Most == kTranspose && effort == kTranspose
                      ? transposed_operand(rewriter, *input, rank, node)
                      : transposed_constant(rewriter, *input, rank);
    if (twin != nullptr) node.set_input(rewriter.region, index, twin);
  }
  return convert(rewriter, node, rank);
}

// The rank of one of the node's inputs that has a twin, or 0.
int rank_of_twins(const Node& node) {
  int rank = 0;
  for (const Value* input : node.inputs) rank = twin_of(input) != nullptr ? input->note.rank : rank;
  return rank;
}

bool is_f32(const Value* value) { return value->type == Type{.element = DType::f32}; }

// Whether the result is wanted channels last, or else the node would need a Transpose of an input anyway.
bool pays_to_convert(const Node& node) {
  bool saves = false;
  for (const Value* input : node.inputs) saves |= comes_from_twin(input) && is_f32(node.outputs[0]);
  return saves || node.outputs[0]->note.rank != 0;
}

bool convert_elementwise(Rewriter& rewriter, Node& node) {
  const int rank = rank_of_twins(node);
  if (rank == 0) return false;
  Effort effort = is_f32(node.outputs[0]) && is_open(node) ? kNothing : kTranspose;
  for (const Value* input : node.inputs) effort = max(effort, effort_for(input, rank));
  if (effort == kNothing) return convert_operands<kNothing>(rewriter, node, rank);
  return WHITTLE_RULE("channels_last.constants",
                      effort == kNewConstant && convert_operands<kNewConstant>(rewriter, node, rank)) ||
         WHITTLE_RULE("channels_last.operands", effort == kTranspose && pays_to_convert(node) &&
                                                    convert_operands<kTranspose>(rewriter, node, rank));
}

bool convert_concat(Rewriter& rewriter, Node& node) {
  const int rank = rank_of_twins(node);
  Attribute* attribute = node.attribute("axis", Attribute::Kind::ints);
  if (rank == 0 || attribute == nullptr || attribute->count != 1) return false;
  const int64_t axis = *static_cast<const int64_t*>(attribute->data);
  if (axis < -rank || axis >= rank) return false;
  for (const Value* piece : node.inputs) {
    if (piece == nullptr || piece->note.rank != rank || (twin_of(piece) == nullptr && !pays_to_convert(node)))
      return false;
  }
  for (size_t index = 0; index < node.inputs.size() && rewriter.check(rewriter.region.check()); ++index) {
    Value& piece = *node.inputs[index];
    if (twin_of(&piece) == nullptr) add_twin(rewriter, piece, rank, node);
    node.set_input(rewriter.region, index, piece.note.twin);
  }
  attribute->data =
      rewriter.region.make<int64_t>(to_channels_first(rank)[static_cast<int>((axis + rank) % rank)]);
  return convert(rewriter, node, rank);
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

// For a node whose first input has a twin.
bool convert_user(Rewriter& rewriter, Node& node) {
  // A segmentation ends by enlarging its scores, which are cheaper to transpose before that.
  if (kResizes && node.is("Resize") && node.outputs[0]->is_output) return false;
  const int rank = node.input(0)->note.rank;
  if (WHITTLE_RULE("channels_last.mean", is_open(node, "ReduceMean") && convert_mean(rewriter, node, rank)) ||
      WHITTLE_RULE("channels_last.batch_norm",
                   node.outputs.size() == 1 && convert_batch_norm(rewriter, node, rank)) ||
      WHITTLE_RULE("channels_last.squeeze", convert_squeeze(rewriter, node)))
    return true;
  const bool converts =
      (node.has(kTakesChannelsLast) && node.outputs.size() == 1) ||
      (node.has(kKeepsLayout) && is_open(node) && is_f32(node.outputs[0])) ||
      // cc-annotate: allow, since this is the rule of convert_elementwise() for one operand.
      WHITTLE_RULE("channels_last.operands", node.has(kKeepsLayout) && pays_to_convert(node)) ||
      WHITTLE_RULE("channels_last.split", node.is("Split")) ||
      WHITTLE_RULE("channels_last.quantized",
                   is_per_tensor(&node, "QuantizeLinear") || is_per_tensor(&node, "DequantizeLinear"));
  return converts && convert_first_input(rewriter, node);
}

bool convert_node(Rewriter& rewriter, Node& node) {
  // Some operators of com.microsoft are channels last in the file.
  if (node.fusion.channels_last_input || node.kernel.run != nullptr) return false;
  if (const Shape* weights = convolution_weights(node)) return convert_conv(rewriter, node, *weights);
  if (is_broadcasting(node)) return convert_elementwise(rewriter, node);
  return WHITTLE_RULE("channels_last.concat", node.is("Concat") && convert_concat(rewriter, node)) ||
         WHITTLE_RULE("channels_last.group_norm", convert_group_norm(rewriter, node)) ||
         WHITTLE_RULE("channels_last.regroup", convert_regrouping(rewriter, node)) ||
         WHITTLE_RULE("channels_last.transpose", node.is("Transpose") && merge_transpose(rewriter, node)) ||
         WHITTLE_RULE("channels_last.integers", convert_integers(rewriter, node)) ||
         WHITTLE_RULE("channels_last.shape", convert_shape(rewriter, node)) ||
         (twin_of(node.input(0)) != nullptr && convert_user(rewriter, node));
}

}  // namespace

bool channels_last(Rewriter& rewriter, Node& node) {
  if (&node == rewriter.graph.nodes[0]) {
    if (kNotesRanks) note_ranks_of_sources(rewriter.graph);
    for (const Port& port : rewriter.graph.outputs) port.value->is_output |= kResizes || kTransposedConvs;
  }
  if (convert_node(rewriter, node)) return true;
  if (kNotesRanks) note_ranks_of_results(node);
  return false;
}

}  // namespace whittle
