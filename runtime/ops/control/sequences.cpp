// Operators on sequences of tensors. A sequence shares its items' data, so only splitting and joining copy.
#include "ops/framework/loop_strings.hpp"
#include "ops/framework/operator.hpp"
#include "ops/shared/indices.hpp"
#include "ops/shared/pieces.hpp"
#include "ops/shared/subgraph.hpp"

#include CC_DOMAIN(ops_sequences)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_sequences);
namespace {

Status allocate_items(const Call& call, size_t output, int64_t count) {
  return call.out(output).allocate_sequence(call.run().memory, call.node().outputs[output]->type.element,
                                            count);
}

// Reads a position in the sequence that is input 0. It may be at most `last`, which is also the default.
Status read_position(const Call& call, size_t input, int64_t last, int64_t& position) {
  position = last;
  TRY(call.scalar(input, position));
  position = from_start(position, call.in(0).count());
  REQUIRE(position >= 0 && position <= last, "the position is out of range for %zu items",
          call.in(0).items().size());
  return {};
}

// Leaves room at the end, so that a loop which appends copies each item a few times at most.
Status insert(Call& call) {
  const Span<const Tensor> items = call.in(0).items();
  const int64_t count = call.in(0).count();
  int64_t position = 0;
  TRY(read_position(call, 2, count, position));
  Tensor& y = call.out();
  if (position == count && (y = call.in(0)).try_append(call.in(1))) return {};
  TRY(allocate_items(call, 0, 2 * count + 1));
  y.shorten(count + 1);
  for (int64_t at = 0; at < count; ++at) y.items()[at < position ? at : at + 1] = items[at];
  y.items()[position] = call.in(1);
  return {};
}

Status split(Call& call, int64_t given_axis, bool keep_axis) {
  const Tensor& x = call.in(0);
  const Tensor& lengths = call.in(1);
  int axis = 0;
  TRY(resolve_axis(given_axis, x.rank(), axis));
  const int64_t total = x.dim(axis);
  const bool listed = lengths.present() && lengths.rank() > 0;
  int64_t length = 1;
  TRY(listed ? check_lengths(lengths, total) : call.scalar(1, length));
  REQUIRE(length > 0, "the length of a piece must be positive");
  TRY(allocate_items(call, 0, listed ? lengths.count() : ceil_div(total, min(length, total + 1))));
  // The standard ignores keepdims once lengths are given. PyTorch exports unbind() with a length of 1, and
  // onnxruntime then drops the axis.
  keep_axis |= listed || length != 1;
  int64_t start = 0;
  int64_t at = 0;
  for (Tensor& piece : call.out().items()) {
    TRY(call.workers().check());
    Shape shape = x.shape();
    const int64_t taken = shape[axis] = listed ? lengths.index(at++) : min(length, total - start);
    if (!keep_axis) shape.erase(axis);
    TRY(piece.allocate(call.run().memory, x.type(), shape));
    cut_piece(call.workers(), x, axis, start, piece);
    start += taken;
  }
  return {};
}

Status map(Call& call, const Graph& body) {
  const int64_t count = call.in(0).count();
  for (size_t index = 1; index < call.input_count(); ++index) {
    REQUIRE(!call.in(index).is_sequence() || call.in(index).count() == count,
            "the sequences differ in length");
  }
  for (size_t index = 0; index < call.output_count(); ++index) TRY(allocate_items(call, index, count));
  BodyValues values(body);
  TRY(values.allocate(call));
  LoopStrings strings(call.run());
  const auto survivor = [&](size_t index) {
    return index < call.output_count() ? &call.out(index) : nullptr;
  };
  for (int64_t at = 0; at < count; ++at) {
    for (size_t index = 0; index < call.input_count(); ++index) {
      const Tensor& input = call.in(index);
      values.inputs()[index] = input.is_sequence() ? input.items()[at] : input;
    }
    TRY(values.run(call));
    for (size_t index = 0; index < call.output_count(); ++index)
      call.out(index).items()[at] = values.outputs()[index];
    TRY(strings.tidy(survivor));
  }
  return strings.finish(survivor);
}

}  // namespace

WHITTLE_LOWERING(onnx, SequenceEmpty) {
  DType type = DType::f32;
  TRY(op.get_type("dtype", type));
  op.set_output_type(0, {.element = type, .sequence = true});
  return {};
}

WHITTLE_OPERATOR(onnx, SequenceEmpty, 11, ":?") {
  return op.bind([](Call& call) { return allocate_items(call, 0, 0); });
}

WHITTLE_OPERATOR(onnx, SequenceConstruct, 11, "T*:S") {
  return op.bind([](Call& call) -> Status {
    TRY(allocate_items(call, 0, static_cast<int64_t>(call.input_count())));
    for (size_t index = 0; index < call.input_count(); ++index) call.out().items()[index] = call.in(index);
    return {};
  });
}

// SequenceInsert is marked impure so that it is never folded: a constant result would share its spare room
// with every run.
WHITTLE_OPERATOR(onnx, SequenceInsert, 11, "ST|I:S", kImpure) {
  return op.bind([](Call& call) { return insert(call); });
}

WHITTLE_OPERATOR(onnx, SequenceErase, 11, "S|I:S") {
  return op.bind([](Call& call) -> Status {
    const int64_t last = call.in(0).count() - 1;
    int64_t position = 0;
    TRY(read_position(call, 1, last, position));
    if (position == last) {
      (call.out() = call.in(0)).shorten(last);
      return {};
    }
    TRY(allocate_items(call, 0, last));
    for (int64_t at = 0; at < last; ++at)
      call.out().items()[at] = call.in(0).items()[at < position ? at : at + 1];
    return {};
  });
}

WHITTLE_OPERATOR(onnx, SequenceAt, 11, "SI:T") {
  return op.bind([](Call& call) -> Status {
    int64_t position = 0;
    TRY(read_position(call, 1, call.in(0).count() - 1, position));
    call.out() = call.in(0).items()[position];
    return {};
  });
}

WHITTLE_OPERATOR(onnx, SequenceLength, 11, "S:l") {
  return op.bind([](Call& call) -> Status {
    TRY(call.allocate(0, {}));
    *call.out().data<int64_t>() = call.in(0).count();
    return {};
  });
}

WHITTLE_OPERATOR(onnx, SplitToSequence, 11, "T|I:S") {
  const int64_t axis = op.node().get_int("axis", 0);
  const bool keep_axis = op.flag("keepdims", true);
  return op.bind([=](Call& call) { return split(call, axis, keep_axis); });
}

WHITTLE_OPERATOR(onnx, ConcatFromSequence, 11, "S:T") {
  int64_t axis = 0;
  TRY(op.require_int("axis", axis));
  return op.bind([axis, stack = op.flag("new_axis")](Call& call) -> Status {
    const Span<const Tensor> items = call.in(0).items();
    REQUIRE(!items.empty(), "the sequence is empty");
    return join_pieces(
        call, 0, items.size(), [&](size_t index) -> const Tensor& { return items[index]; }, axis, stack);
  });
}

WHITTLE_LOWERING(onnx, SequenceMap) {
  Span<Type> types;
  TRY(op.region().array(op.input_count(), types));
  for (size_t index = 0; index < types.size(); ++index) {
    REQUIRE(op.has(index) && !op.input(index)->type.optional, "input %zu must be a tensor or a sequence",
            index);
    types[index].element = op.type(index);
  }
  const Graph* body = nullptr;
  TRY(op.compile("body", types, body));
  TRY(type_body_outputs(op, *body, 0, 0, 0));
  for (Value* output : op.node().outputs) output->type.sequence = true;
  return {};
}

WHITTLE_OPERATOR(onnx, SequenceMap, 17, "S|X*:?*") {
  const Graph* body = op.body("body");
  return op.bind([body](Call& call) { return map(call, *body); });
}

}  // namespace whittle
