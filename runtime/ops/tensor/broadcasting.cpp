// Operators that repeat elements to fill a larger shape.
#include "kernels/simd/rows.hpp"
#include "kernels/strided.hpp"
#include "ops/framework/operator.hpp"
#include "ops/shared/elementwise.hpp"

#include CC_DOMAIN(ops_broadcasting)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_broadcasting);
namespace {

Status expand(Call& call, const Tensor& x, const Shape& shape) {
  TRY(call.allocate(0, shape));
  strided_copy(call.workers(), size_of(x.type()), shape, x.data(), broadcast_strides(x.shape(), shape.rank()),
               call.out().data(), shape.strides());
  return {};
}

Status tile(Call& call, const Shape& repeats) {
  const Tensor& x = call.in(0);
  REQUIRE(repeats.rank() == x.rank(), "it needs one number of repeats for each axis of %s",
          x.shape().text().chars);
  TRY(repeats.check());
  Shape shape = x.shape();
  for (int axis = 0; axis < x.rank(); ++axis) {
    REQUIRE(!__builtin_mul_overflow(shape[axis], repeats[axis], &shape[axis]), "the result is too large");
  }
  TRY(call.allocate(0, shape));
  if (shape.count() == 0) return {};

  // Puts the input in the first corner, then repeats what is filled along one axis after another.
  const size_t size = size_of(x.type());
  char* y = call.out().data();
  const Shape strides = shape.strides();
  Shape filled = x.shape();
  strided_copy(call.workers(), size, filled, x.data(), filled.strides(), y, strides);
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    const int64_t block = filled[axis] * strides[axis];
    Shape copies = filled.slice(0, axis);
    Shape from = strides.slice(0, axis);
    Shape to = from;
    copies.append({repeats[axis] - 1, block});
    from.append({0, 1});
    to.append({block, 1});
    strided_copy(call.workers(), size, copies, y, from, y + block * size, to);
  }
  return {};
}

template <size_t Size>
void select_row(const void* condition, size_t condition_step, const void* a, size_t a_step, const void* b,
                size_t b_step, void* y, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    const char* chosen = static_cast<const bool*>(condition)[i * condition_step]
                             ? static_cast<const char*>(a) + i * a_step * Size
                             : static_cast<const char*>(b) + i * b_step * Size;
    // The result may lie where either choice does.
    __builtin_memmove(static_cast<char*>(y) + i * Size, chosen, Size);
  }
}

}  // namespace

WHITTLE_OPERATOR(onnx, Expand, 8, "Tl:T") {
  return op.bind([](Call& call) -> Status {
    const Tensor& x = call.in(0);
    Shape shape;
    TRY(call.list(1, shape));
    TRY(broadcast(x.shape(), shape, shape));
    return shape.count() == x.count() ? call.alias(0, x, shape) : expand(call, x, shape);
  });
}

WHITTLE_LOWERING(onnx, ConstantOfShape) {
  const Tensor* value = op.node().get_tensor("value");
  REQUIRE(value == nullptr || value->count() == 1, "attribute 'value' must have one element");
  op.set_output_type(0, value != nullptr ? value->type() : DType::f32);
  return {};
}

WHITTLE_OPERATOR(onnx, ConstantOfShape, 9, "l:?") {
  const Tensor* value = op.node().get_tensor("value");
  return op.bind([value](Call& call) -> Status {
    Shape shape;
    TRY(call.list(0, shape));
    TRY(call.allocate(0, shape));
    Tensor& y = call.out();
    const float zero = 0;
    fill(y.data(), y.count(), value != nullptr ? value->data<void>() : &zero, size_of(y.type()));
    return {};
  });
}

WHITTLE_OPERATOR(onnx, Tile, 1, "TA|A:T") {
  const bool one_axis = op.opset() < 6;
  REQUIRE(op.has(2) == one_axis && (one_axis || op.type(1) == DType::i64), "its inputs do not fit opset %d",
          op.opset());
  return op.bind([one_axis](Call& call) -> Status {
    Shape repeats = Shape::filled(call.in(0).rank(), 1);
    if (one_axis) {
      int64_t given_axis = 0;
      int axis = 0;
      TRY(call.scalar(2, given_axis));
      TRY(resolve_axis(given_axis, repeats.rank(), axis));
      TRY(call.scalar(1, repeats[axis]));
    } else {
      TRY(call.list(1, repeats));
    }
    return tile(call, repeats);
  });
}

WHITTLE_OPERATOR(onnx, Where, 9, "bTT:T", kElementwise) {
  const size_t size = size_of(op.type(1));
  if (op.type(1) == DType::f32 && WHITTLE_FAST(op, ops_broadcasting, "Where.vectors"))
    return bind_selection(op, WHITTLE_SIMD(op.isa(), RowKernels, select));
  return bind_selection(op, size == 1   ? select_row<1>
                            : size == 2 ? select_row<2>
                            : size == 4 ? select_row<4>
                            : size == 8 ? select_row<8>
                                        : select_row<16>);
}

}  // namespace whittle
