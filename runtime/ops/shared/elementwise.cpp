#include "ops/shared/elementwise.hpp"

namespace whittle {
namespace {

// With `in_place`, `a` and `b` are the node's two inputs, and the result may overwrite either.
Status combine(Call& call, BinaryRow row, const Tensor& a, const Tensor& b, bool in_place = false) {
  Shape shape;
  TRY(broadcast(a.shape(), b.shape(), shape));
  if (!in_place || (!call.take_over(0, shape) && !call.take_over(1, shape))) TRY(call.allocate(0, shape));
  map_binary(call.workers(), row, a, b, call.out());
  return {};
}

Status run_unary(const void* state, Call& call) {
  if (const Shape& shape = call.in(0).shape(); !call.take_over(0, shape)) TRY(call.allocate(0, shape));
  map_unary(call.workers(), *static_cast<const UnaryKernel*>(state), call.in(0), call.out());
  return {};
}

struct Binary {
  BinaryRow row;
  // Before opset 7, this says where the second operand's axes start among the first's.
  Ints axis;
};

Status run_binary(const void* state, Call& call) {
  const auto& [row, axis] = *static_cast<const Binary*>(state);
  const Tensor& a = call.in(0);
  if (axis.empty()) return combine(call, row, a, call.in(1), true);
  int first = 0;
  TRY(resolve_axis(axis[0], a.rank(), first));
  Shape shape = call.in(1).shape();
  while (first + shape.rank() < a.rank()) shape.push(1);
  return combine(call, row, a, Tensor(call.in(1).type(), shape, call.in(1).data()));
}

Status run_selection(const void* state, Call& call) {
  Shape shape;
  for (size_t input = 0; input < 3; ++input) TRY(broadcast(shape, call.in(input).shape(), shape));
  if (!call.take_over(1, shape) && !call.take_over(2, shape)) TRY(call.allocate(0, shape));
  Shape strides[4];
  for (size_t input = 0; input < 3; ++input)
    strides[input] = broadcast_strides(call.in(input).shape(), shape.rank());
  strides[3] = shape.strides();
  const size_t size = size_of(call.out().type());
  const char* operands[] = {call.in(0).data(), call.in(1).data(), call.in(2).data()};
  char* y = call.out().data();
  for_each_row(call.workers(), shape, {strides, 4}, [&](const Row& row) {
    (*static_cast<const SelectRow*>(state))(
        operands[0] + row.start[0], row.step[0], operands[1] + row.start[1] * size, row.step[1],
        operands[2] + row.start[2] * size, row.step[2], y + row.start[3] * size, row.count);
  });
  return {};
}

}  // namespace

Status bind_unary(Setup& op, UnaryRow row, float alpha, float beta) {
  const UnaryKernel* kernel = op.region().make<UnaryKernel>(UnaryKernel{row, {alpha, beta}});
  if (op.type() == DType::f32 && op.node().outputs[0]->type.element == DType::f32) op.node().unary = kernel;
  op.node().kernel = {run_unary, kernel};
  return {};
}

Status bind_binary(Setup& op, BinaryRow row) {
  Ints axis;
  if (op.opset() < 7) {
    axis = op.node().get_ints("axis");
    if (!op.flag("broadcast")) axis = {};
  }
  op.node().kernel = {run_binary, op.region().make<Binary>(row, axis)};
  return {};
}

Status bind_integer_division(Setup& op, BinaryRow row) {
  TRY(bind_binary(op, row));
  return op.bind([divide = op.node().kernel](Call& call) -> Status {
    const Tensor& divisors = call.in(1);
    const size_t size = size_of(divisors.type());
    const char* end = divisors.data() + divisors.bytes();
    for (const char* divisor = divisors.data(); divisor != end; divisor += size) {
      size_t zeros = 0;
      while (zeros < size && divisor[zeros] == 0) ++zeros;
      REQUIRE(zeros < size, "integer division by zero");
    }
    return divide.run(divide.state, call);
  });
}

Status bind_variadic(Setup& op, BinaryRow row) {
  if (op.input_count() == 2) {
    op.node().kernel = {run_binary, op.region().make<Binary>(row, Ints())};
    return {};
  }
  return op.bind([row](Call& call) -> Status {
    call.out() = call.in(0);
    for (size_t index = 1; index < call.input_count(); ++index)
      TRY(combine(call, row, Tensor(call.out()), call.in(index)));
    return {};
  });
}

Status bind_selection(Setup& op, SelectRow row) {
  op.node().kernel = {run_selection, op.region().make<SelectRow>(row)};
  return {};
}

bool read_step(const Node& node, Chain::Step& step) {
  const auto& [run, state] = node.kernel;
  if (run == run_unary) {
    step.unary = *static_cast<const UnaryKernel*>(state);
  } else if (run == run_binary && static_cast<const Binary*>(state)->axis.empty()) {
    step.binary = static_cast<const Binary*>(state)->row;
  } else if (run == run_selection) {
    step.select = *static_cast<const SelectRow*>(state);
  } else {
    return false;
  }
  return true;
}

}  // namespace whittle
