// Operators that generate regular contents: ranges, diagonals and one-hot rows.
#include <cmath>

#include "kernels/strided.hpp"
#include "ops/framework/operator.hpp"
#include "ops/shared/indices.hpp"

#include CC_DOMAIN(ops_patterns)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_patterns);
namespace {

// The distance between the ends may not fit in an i64.
uint64_t range_length(int64_t start, int64_t limit, int64_t delta) {
  if (delta > 0 ? limit <= start : limit >= start) return 0;
  const uint64_t distance =
      static_cast<uint64_t>(max(start, limit)) - static_cast<uint64_t>(min(start, limit));
  return (distance - 1) / (delta > 0 ? delta : 0 - static_cast<uint64_t>(delta)) + 1;
}

double range_length(double start, double limit, double delta) {
  return max(std::ceil((limit - start) / delta), 0);
}

template <class T>
Status range(Call& call) {
  using Number = std::conditional_t<std::is_integral_v<T>, int64_t, double>;
  Number start = 0;
  Number limit = 0;
  Number delta = 0;
  TRY(call.scalar(0, start));
  TRY(call.scalar(1, limit));
  TRY(call.scalar(2, delta));
  REQUIRE(delta != 0, "the delta is 0");
  const auto length = range_length(start, limit, delta);
  REQUIRE(length <= kMaxElements, "the range is too long");
  const auto count = static_cast<int64_t>(length);
  TRY(call.allocate(0, {count}));
  T* y = call.out().data<T>();
  using Step = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;
  for (int64_t i = 0; i < count; ++i) y[i] = static_cast<T>(start + static_cast<Step>(i) * delta);
  return {};
}

Status one_hot(Call& call, int64_t given_axis) {
  const Tensor& indices = call.in(0);
  const Tensor& values = call.in(2);
  REQUIRE(values.count() == 2, "it needs two values, off and on");
  int64_t depth = 0;
  TRY(call.scalar(1, depth));
  int axis = 0;
  TRY(resolve_axis(given_axis, indices.rank() + 1, axis));
  Shape shape = indices.shape();
  shape.insert(axis, depth);
  TRY(call.allocate(0, shape));

  const size_t size = size_of(values.type());
  const int64_t inner = shape.count(axis + 1);
  char* y = call.out().data();
  fill(y, shape.count(), values.data(), size);
  for (int64_t at = 0, count = indices.count(); at < count; ++at) {
    const int64_t hot = call.node().opset >= 11 ? from_start(indices.index(at), depth) : indices.index(at);
    if (hot < 0 || hot >= depth) continue;
    copy_bytes(y + ((at / inner * depth + hot) * inner + at % inner) * size, values.data() + size, size);
  }
  return {};
}

}  // namespace

WHITTLE_OPERATOR(onnx, Range, 11, "~TTT:T") {
  // Every float is worked out in f64, which is as exact as any stash type.
  op.node().get_int("stash_type", 0);
  return op.dispatch(kFloats + Types<int16_t, int32_t, int64_t>{},
                     [&]<class T>() { return op.bind([](Call& call) { return range<T>(call); }); });
}

WHITTLE_LOWERING(onnx, EyeLike) {
  DType type = op.type();
  TRY(op.get_type("dtype", type));
  op.set_output_type(0, type);
  op.node().set_input(op.region(), 1, op.make_scalar(type, 1));
  return {};
}

WHITTLE_OPERATOR(onnx, EyeLike, 9, "A:?", "Cast") {
  return op.bind([diagonal = op.node().get_int("k", 0)](Call& call) -> Status {
    const Shape& shape = call.in(0).shape();
    REQUIRE(shape.rank() == 2, "the input must have two axes, not shape %s", shape.text().chars);
    TRY(call.allocate(0, shape));
    Tensor& y = call.out();
    const Tensor& one = call.in(1);
    zero_bytes(y.data(), y.bytes());
    const int64_t shift = clamp(diagonal, -shape[0], shape[1]);
    for (int64_t row = max(-shift, 0); row < min(shape[0], shape[1] - shift); ++row) {
      copy_bytes(y.data() + (row * shape[1] + row + shift) * one.bytes(), one.data(), one.bytes());
    }
    return {};
  });
}

WHITTLE_LOWERING(onnx, OneHot) {
  if (op.type(0) != DType::i32) op.node().set_input(op.region(), 0, op.cast(op.input(0), DType::i64));
  if (is_half(op.type(1))) op.node().set_input(op.region(), 1, op.cast(op.input(1), DType::f32));
  return {};
}

WHITTLE_OPERATOR(onnx, OneHot, 9, "AAT:T", "Cast") {
  return op.bind([axis = op.node().get_int("axis", -1)](Call& call) { return one_hot(call, axis); });
}

}  // namespace whittle
