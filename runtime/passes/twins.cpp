#include "passes/twins.hpp"

#include "kernels/window.hpp"

namespace whittle {
namespace {

// Whether each of the node's results has the rank of its first input.
bool keeps_rank(const Node& node) {
  return (node.has(kTakesChannelsLast) && !drops_axes(node)) || node.has(kKeepsLayout) ||
         (node.has(kElementwise) && node.inputs.size() == 1) || node.is("QuantizeLinear") ||
         node.is("DequantizeLinear") || (node.is("BatchNormalization") && node.outputs.size() == 1);
}

void note_rank(Value* value, int rank) {
  if (value != nullptr && (value->note.rank == 0 || (rank > 0 && value->note.twin == nullptr)))
    value->note.rank = rank;
}

int magnitude(int rank) { return max(rank, -rank); }

}  // namespace

bool comes_from_twin(const Value* value) {
  return twin_of(value) != nullptr && value->producer != nullptr &&
         value->producer->input(0) == value->note.twin;
}

Value* transposed(Rewriter& rewriter, Value* value, const Shape& permutation, const Node& origin) {
  return rewriter.add(
      rewriter.make("Transpose", {value}, origin).set_ints(rewriter.region, "perm", permutation));
}

void add_twin(Rewriter& rewriter, Value& value, int rank, const Node& origin) {
  value.note = {transposed(rewriter, &value, to_channels_last(rank), origin), rank};
}

bool restore(Rewriter& rewriter, const Node& node, Value* old, Value* result, int rank) {
  Value* restored = transposed(rewriter, result, to_channels_first(rank), node);
  restored->note = {result, rank};
  redirect(*old, restored);
  return true;
}

bool convert(Rewriter& rewriter, Node& node, int rank) {
  node.name = node.label();
  for (Value*& output : node.outputs) {
    if (!rewriter.check(rewriter.region.check())) break;
    Value* old = output;
    output = rewriter.graph.add_value(old->type);
    output->producer = &node;
    restore(rewriter, node, old, output, rank);
  }
  return true;
}

const Shape* convolution_weights(const Node& node) {
  const Shape* weights = is_open(node, "Conv") || is_open(node, "ConvTranspose") ? node.constant_shape(1)
                         : node.is("QLinearConv")                                ? node.constant_shape(3)
                                                                                 : nullptr;
  return weights != nullptr && weights->rank() >= 3 ? weights : nullptr;
}

Shape permutation_of(const Node& node) {
  if (!node.is("Transpose")) return {};
  const Ints axes = node.get_ints("perm");
  uint32_t seen = 0;
  for (const int64_t axis : axes) seen |= axis >= 0 && axis < kMaxRank ? 1U << axis : 0;
  return axes.size() <= kMaxRank && seen + 1 == 1U << axes.size() && fully_read(node) ? Shape(axes) : Shape();
}

// This does not mark the attribute as read, since most operators have to refuse it.
bool drops_axes(const Node& node) {
  for (const Attribute& attribute : node.attributes) {
    if (attribute.kind == Attribute::Kind::ints && attribute.count > 0 && same(attribute.name, "keepdims"))
      return *static_cast<const int64_t*>(attribute.data) != 1;
  }
  return false;
}

bool is_broadcasting(const Node& node) {
  return node.has(kElementwise) &&
         (node.inputs.size() == 1 || node.opset >= 7 || node.domain != Domain::onnx);
}

void note_ranks_of_sources(const Graph& graph) {
  bool convolves = false;
  for (const Node* node : graph.nodes) convolves |= convolution_weights(*node) != nullptr;
  for (size_t index = graph.nodes.size(); convolves && index-- > 0;) {
    const Node& node = *graph.nodes[index];
    if (const Shape order = permutation_of(node);
        order.rank() >= 3 && order == to_channels_last(order.rank()))
      note_rank(node.input(0), order.rank());
    if (const Shape* weights = convolution_weights(node)) note_rank(node.input(0), weights->rank());
    for (const Value* output : node.outputs) {
      if (output->note.rank == 0) continue;
      if (keeps_rank(node) && (node.outputs.size() == 1 || node.is("Split"))) {
        note_rank(node.input(0), output->note.rank);
      } else if (is_broadcasting(node)) {
        for (Value* input : node.inputs) note_rank(input, -magnitude(output->note.rank));
      }
    }
  }
}

void note_ranks_of_results(const Node& node) {
  int rank = node.input(0) != nullptr && keeps_rank(node) ? node.input(0)->note.rank : 0;
  if (rank == 0 && is_broadcasting(node)) {
    for (const Value* input : node.inputs) {
      if (input == nullptr || (input->constant == nullptr && input->note.rank == 0)) return;
      rank = min(rank, input->constant != nullptr ? -input->constant->rank() : -magnitude(input->note.rank));
    }
  }
  for (Value* output : node.outputs) note_rank(output, rank);
}

}  // namespace whittle
