// If and Loop. Their graphs are compiled at load, whether or not a run reaches them.
#include "ops/framework/loop_strings.hpp"
#include "ops/framework/operator.hpp"
#include "ops/shared/subgraph.hpp"

#include CC_DOMAIN(ops_control_flow)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_control_flow);
namespace {

// A loop and its body both take the count and the condition, then the carried values. The body gives the
// condition, the carried values, and then those that are stacked.
constexpr size_t kCondition = 1;
constexpr size_t kFirstCarried = 2;

Status is_true(const Tensor& condition, bool& value) {
  REQUIRE(condition.count() == 1, "the condition must have one element, not shape %s",
          condition.shape().text().chars);
  value = *condition.data<bool>();
  return {};
}

template <class T>
Status make_single(const Call& call, const Port& port, T value, Tensor& tensor) {
  TRY(tensor.allocate(call.run().memory, dtype_of<T>, Shape::filled(port.rank == 1 ? 1 : 0, 1)));
  *tensor.data<T>() = value;
  return {};
}

// Makes `row` entry number `index` of an output, whose first axis doubles whenever it is full.
Status push_row(const Call& call, size_t output, int64_t index, const Tensor& row) {
  Tensor& stack = call.out(output);
  // As in onnxruntime, the first row gives the shape, and later ones need only have as many elements.
  REQUIRE(index == 0 || row.count() == stack.shape().count(1), "the shape of a stacked output changed to %s",
          row.shape().text().chars);
  if (index == stack.dim(0)) {
    Shape shape = index == 0 ? row.shape() : stack.shape().slice(1, stack.rank());
    shape.insert(0, max(2 * index, 1));
    const Tensor full = stack;
    TRY(stack.allocate(call.memory_for(output), row.type(), shape));
    // The spare rows are zeroed, because LoopStrings reads them too.
    if (row.type() == DType::string) zero_bytes(stack.data(), stack.bytes());
    copy_bytes(stack.data(), full.data(), full.bytes());
  }
  copy_bytes(stack.data() + index * row.bytes(), row.data(), row.bytes());
  return {};
}

Status finish_loop(const Call& call, const Graph& body, Span<const Tensor> inputs, int64_t turns) {
  for (size_t index = 0; index < call.output_count(); ++index) {
    if (kFirstCarried + index < inputs.size()) {
      call.out(index) = inputs[kFirstCarried + index];
      REQUIRE(call.out(index).present() || call.node().outputs[index]->type.optional,
              "output %zu has no value", index);
    } else if (turns > 0) {
      call.out(index).shorten(turns);
    } else {
      Shape shape = declared_shape(body.outputs[1 + index]);
      shape.insert(0, 0);
      TRY(call.allocate(index, shape));
    }
  }
  return {};
}

Status loop(Call& call, const Graph& body) {
  BodyValues values(body);
  TRY(values.allocate(call));
  const Span<Tensor> inputs = values.inputs();
  const Span<Tensor> outputs = values.outputs();
  const size_t carried = inputs.size() - kFirstCarried;
  for (size_t index = kCondition; index < inputs.size(); ++index) {
    inputs[index] = call.in(index);
    if (index >= kFirstCarried) call.drop(index);
  }
  if (!call.has(kCondition)) TRY(make_single(call, body.inputs[kCondition], true, inputs[kCondition]));
  int64_t most_turns = INT64_MAX;
  TRY(call.scalar(0, most_turns));

  LoopStrings strings(call.run());
  const auto survivor = [&](size_t index) {
    if (index < carried) return &inputs[kFirstCarried + index];
    return index < call.output_count() ? &call.out(index) : nullptr;
  };
  int64_t turn = 0;
  for (; turn < most_turns; ++turn) {
    bool again = false;
    TRY(is_true(inputs[kCondition], again));
    if (!again) break;
    TRY(make_single(call, body.inputs[0], turn, inputs[0]));
    TRY(values.run(call));
    for (size_t index = 0; index <= carried; ++index) inputs[kCondition + index] = outputs[index];
    for (size_t index = carried; index < call.output_count(); ++index) {
      TRY(push_row(call, index, turn, outputs[1 + index]));
    }
    // The next turn may overwrite a carried value that nothing else holds.
    for (Tensor& output : outputs) output.reset();
    TRY(strings.tidy(survivor));
  }
  TRY(strings.finish(survivor));
  return finish_loop(call, body, inputs, turn);
}

}  // namespace

WHITTLE_LOWERING(onnx, If) {
  const Graph* then_branch = nullptr;
  const Graph* else_branch = nullptr;
  TRY(op.compile("then_branch", {}, then_branch));
  TRY(op.compile("else_branch", {}, else_branch));
  REQUIRE(
      then_branch->outputs.size() == op.output_count() && else_branch->outputs.size() == op.output_count(),
      "each branch must have %zu outputs", op.output_count());
  for (size_t index = 0; index < op.output_count(); ++index) {
    Type type = then_branch->outputs[index].value->type;
    const Type other = else_branch->outputs[index].value->type;
    REQUIRE(same_contents(type, other), "its branches differ in the type of output %zu", index);
    type.optional |= other.optional;
    op.set_output_type(index, type);
  }
  return {};
}

WHITTLE_OPERATOR(onnx, If, 1, "b:?*") {
  const Graph* then_branch = op.body("then_branch");
  const Graph* else_branch = op.body("else_branch");
  return op.bind([=](Call& call) -> Status {
    bool condition = false;
    TRY(is_true(call.in(0), condition));
    BodyValues values(condition ? *then_branch : *else_branch);
    TRY(values.allocate(call));
    call.promise_one_body();
    TRY(values.run(call));
    for (size_t index = 0; index < call.output_count(); ++index) call.out(index) = values.outputs()[index];
    return {};
  });
}

WHITTLE_LOWERING(onnx, Loop) {
  REQUIRE(op.body("body") != nullptr, "attribute 'body' is missing");
  const List<Port>& ports = op.body("body")->inputs;
  Span<Type> types;
  TRY(op.region().array(max(op.input_count(), kFirstCarried), types));
  types[0].element = DType::i64;
  types[kCondition].element = DType::boolean;
  for (size_t index = kFirstCarried; index < types.size(); ++index) {
    REQUIRE(op.has(index), "input %zu is missing", index);
    types[index] = op.input(index)->type;
    types[index].optional |= index < ports.size() && ports[index].type.optional;
  }
  const Graph* body = nullptr;
  TRY(op.compile("body", types, body));
  TRY(type_body_outputs(op, *body, 1, types.size() - kFirstCarried, kFirstCarried));
  const Type condition = body->outputs[0].value->type;
  REQUIRE(!condition.known() || condition == types[kCondition],
          "its body's first output must be a bool tensor");
  return {};
}

WHITTLE_OPERATOR(onnx, Loop, 1, "|lbX*:?*") {
  const Graph* body = op.body("body");
  return op.bind([body](Call& call) { return loop(call, *body); });
}

}  // namespace whittle
