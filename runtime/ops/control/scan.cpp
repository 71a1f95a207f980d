// Scan: runs a graph on one slice of its inputs after another. In opset 8 it does so for each entry of a
// batch.
#include "ops/framework/loop_strings.hpp"
#include "ops/framework/operator.hpp"
#include "ops/shared/pieces.hpp"
#include "ops/shared/subgraph.hpp"

#include CC_DOMAIN(ops_scan)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_scan);
namespace {

// How the scanned inputs, or the stacked outputs, are walked. An empty list stands for zeros.
struct Walks {
  Ints axes;
  Ints directions;

  bool fit(size_t count) const {
    return (axes.empty() || axes.size() == count) && (directions.empty() || directions.size() == count);
  }
  Status axis(size_t index, int rank, int& resolved) const {
    return resolve_axis(axes.empty() ? 0 : axes[index], rank, resolved);
  }
  int64_t position(size_t index, int64_t turn, int64_t turns) const {
    return !directions.empty() && directions[index] != 0 ? turns - 1 - turn : turn;
  }
};

// The body's inputs and outputs both start with `states` carried values.
struct Plan {
  const Graph* body = nullptr;
  size_t states = 0;
  Walks inputs;
  Walks outputs;
};

Status take_slice(const Call& call, const Tensor& whole, int axis, int64_t position, Tensor& slice) {
  Shape shape = whole.shape();
  shape.erase(axis);
  TRY(slice.allocate(call.run().memory, whole.type(), shape));
  cut_piece(call.workers(), whole, axis, position, slice);
  return {};
}

// The first slice decides the shape of `whole`, which starts as zeros with `length` entries along `axis`.
Status put_slice(const Call& call, const Tensor& slice, int axis, int64_t position, int64_t length,
                 size_t output, Tensor& whole) {
  Shape shape = slice.shape();
  shape.insert(axis, length);
  if (!whole.present()) {
    TRY(whole.allocate(call.memory_for(output), slice.type(), shape));
    zero_bytes(whole.data(), whole.bytes());
  }
  REQUIRE(shape == whole.shape(), "the shape of a stacked output changed to %s", slice.shape().text().chars);
  paste_piece(call.workers(), slice, axis, position, whole);
  return {};
}

Status common_length(const Plan& plan, Span<const Tensor> inputs, int64_t& length) {
  for (size_t index = plan.states; index < inputs.size(); ++index) {
    int axis = 0;
    TRY(plan.inputs.axis(index - plan.states, inputs[index].rank(), axis));
    REQUIRE(index == plan.states || inputs[index].dim(axis) == length, "the scanned inputs differ in length");
    length = inputs[index].dim(axis);
  }
  return {};
}

// Scans the first `turns` of `length` slices. Stacked outputs stay absent if there are no turns.
Status scan(const Call& call, const Plan& plan, Span<const Tensor> inputs, int64_t turns, int64_t length,
            Span<Tensor> outputs) {
  BodyValues step(*plan.body);
  TRY(step.allocate(call));
  for (size_t index = 0; index < outputs.size(); ++index)
    outputs[index] = index < plan.states ? inputs[index] : Tensor();
  LoopStrings strings(call.run());
  const auto survivor = [&](size_t index) { return index < outputs.size() ? &outputs[index] : nullptr; };
  for (int64_t turn = 0; turn < turns; ++turn) {
    int axis = 0;
    for (size_t index = 0; index < plan.states; ++index) {
      // The body may overwrite a state that nothing else holds.
      step.inputs()[index] = outputs[index];
      outputs[index].reset();
      step.outputs()[index].reset();
    }
    for (size_t index = plan.states, walk = 0; index < inputs.size(); ++index, ++walk) {
      TRY(plan.inputs.axis(walk, inputs[index].rank(), axis));
      TRY(take_slice(call, inputs[index], axis, plan.inputs.position(walk, turn, turns),
                     step.inputs()[index]));
    }
    TRY(step.run(call));
    for (size_t index = 0; index < plan.states; ++index) outputs[index] = step.outputs()[index];
    for (size_t index = plan.states, walk = 0; index < outputs.size(); ++index, ++walk) {
      const Tensor& slice = step.outputs()[index];
      TRY(plan.outputs.axis(walk, slice.rank() + 1, axis));
      TRY(put_slice(call, slice, axis, plan.outputs.position(walk, turn, turns), length, index,
                    outputs[index]));
    }
    TRY(strings.tidy(survivor));
  }
  return strings.finish(survivor);
}

Status scan_once(Call& call, const Plan& plan) {
  BodyValues whole(*plan.body);
  TRY(whole.allocate(call));
  for (size_t index = 0; index < call.input_count(); ++index) whole.inputs()[index] = call.in(index);
  int64_t length = 0;
  TRY(common_length(plan, whole.inputs(), length));
  TRY(scan(call, plan, whole.inputs(), length, length, whole.outputs()));
  for (size_t index = 0; index < call.output_count(); ++index) {
    call.out(index) = whole.outputs()[index];
    if (call.out(index).present()) continue;
    const Port& port = plan.body->outputs[index];
    Shape shape = declared_shape(port);
    int axis = 0;
    if (port.rank >= 0) TRY(plan.outputs.axis(index - plan.states, shape.rank() + 1, axis));
    shape.insert(axis, 0);
    TRY(call.allocate(index, shape));
  }
  return {};
}

// The first input holds the length of each entry of the batch.
Status scan_batch(Call& call, const Plan& plan) {
  const Tensor& last = call.in(call.input_count() - 1);
  REQUIRE(last.rank() >= 2, "a scanned input needs a batch axis and a sequence axis");
  const int64_t batch = last.dim(0);
  int64_t length = last.dim(1);
  REQUIRE(!call.has(0) || call.in(0).count() == batch, "it needs one length for each entry of the batch");
  for (size_t index = 1; index < call.input_count(); ++index) {
    REQUIRE(call.in(index).rank() > 0 && call.in(index).dim(0) == batch, "the inputs differ in batch size");
  }
  BodyValues entry(*plan.body);
  TRY(entry.allocate(call));
  for (int64_t at = 0; at < batch; ++at) {
    TRY(call.workers().check());
    for (size_t index = 1; index < call.input_count(); ++index) {
      TRY(take_slice(call, call.in(index), 0, at, entry.inputs()[index - 1]));
    }
    TRY(common_length(plan, entry.inputs(), length));
    const int64_t turns = call.has(0) ? call.in(0).index(at) : length;
    REQUIRE(turns >= 0 && turns <= length, "a sequence length is out of range");
    TRY(scan(call, plan, entry.inputs(), turns, length, entry.outputs()));
    for (size_t index = 0; index < call.output_count(); ++index) {
      if (entry.outputs()[index].present())
        TRY(put_slice(call, entry.outputs()[index], 0, at, batch, index, call.out(index)));
    }
  }
  for (size_t index = 0; index < call.output_count(); ++index) {
    if (call.out(index).present()) continue;
    Shape shape{batch, length};
    shape.append(declared_shape(plan.body->outputs[index]));
    TRY(call.allocate(index, index < plan.states ? call.in(1 + index).shape() : shape));
    zero_bytes(call.out(index).data(), call.out(index).bytes());
  }
  return {};
}

// In opset 8, the first input holds the lengths of the batch's entries.
Status read_plan(const Setup& op, Plan& plan) {
  const Node& node = op.node();
  const size_t first = op.opset() == 8 ? 1 : 0;
  int64_t scanned = 0;
  TRY(op.require_int("num_scan_inputs", scanned));
  REQUIRE(scanned > 0 && first + scanned <= op.input_count(), "'num_scan_inputs' is out of range");
  plan.states = op.input_count() - first - scanned;
  plan.body = op.body("body");
  if (op.opset() == 8) {
    REQUIRE(!op.has(0) || op.type(0) == DType::i64, "the sequence lengths must be i64");
    plan.inputs.directions = node.get_ints("directions");
  } else {
    plan.inputs = {node.get_ints("scan_input_axes"), node.get_ints("scan_input_directions")};
    plan.outputs = {node.get_ints("scan_output_axes"), node.get_ints("scan_output_directions")};
  }
  return {};
}

}  // namespace

WHITTLE_LOWERING(onnx, Scan) {
  Plan plan;
  TRY(read_plan(op, plan));
  const size_t first = op.opset() == 8 ? 1 : 0;
  Span<Type> types;
  TRY(op.region().array(op.input_count() - first, types));
  for (size_t index = 0; index < types.size(); ++index) {
    REQUIRE(op.has(first + index), "input %zu is missing", first + index);
    types[index] = op.input(first + index)->type;
  }
  TRY(op.compile("body", types, plan.body));
  TRY(type_body_outputs(op, *plan.body, 0, plan.states, 0));
  REQUIRE(plan.inputs.fit(types.size() - plan.states) &&
              plan.outputs.fit(plan.body->outputs.size() - plan.states),
          "it needs one axis and one direction for each scanned value");
  return {};
}

WHITTLE_OPERATOR(onnx, Scan, 8, "|A*:?*") {
  Plan plan;
  TRY(read_plan(op, plan));
  return op.bind([plan, batched = op.opset() == 8](Call& call) {
    return batched ? scan_batch(call, plan) : scan_once(call, plan);
  });
}

}  // namespace whittle
