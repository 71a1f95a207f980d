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

}  // namespace

Status bind_unary(Setup& op, UnaryRow row, float alpha, float beta) {
  const UnaryKernel* kernel = op.region().make<UnaryKernel>(UnaryKernel{row, {alpha, beta}});
  if (op.type() == DType::f32 && op.node().outputs[0]->type.element == DType::f32) op.node().unary = kernel;
  return op.bind([kernel](Call& call) -> Status {
    if (const Shape& shape = call.in(0).shape(); !call.take_over(0, shape)) TRY(call.allocate(0, shape));
    map_unary(call.workers(), *kernel, call.in(0), call.out());
    return {};
  });
}

Status bind_binary(Setup& op, BinaryRow row) {
  // Before opset 7, `axis` says where the second operand's axes start among the first's.
  Ints axis;
  if (op.opset() < 7) {
    axis = op.node().get_ints("axis");
    if (!op.flag("broadcast")) axis = {};
  }
  return op.bind([=](Call& call) -> Status {
    const Tensor& a = call.in(0);
    if (axis.empty()) return combine(call, row, a, call.in(1), true);
    int first = 0;
    TRY(resolve_axis(axis[0], a.rank(), first));
    Shape shape = call.in(1).shape();
    while (first + shape.rank() < a.rank()) shape.push(1);
    return combine(call, row, a, Tensor(call.in(1).type(), shape, call.in(1).data()));
  });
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
  return op.bind([row](Call& call) -> Status {
    call.out() = call.in(0);
    for (size_t index = 1; index < call.input_count(); ++index)
      TRY(combine(call, row, Tensor(call.out()), call.in(index)));
    return {};
  });
}

}  // namespace whittle
