// Elementwise rows. The last elements of a row go through the same vector code as the rest, so an element's
// bits do not depend on where a row is split.
#include "kernels/simd/rows.hpp"

#include "kernels/simd/halves.hpp"
#include "kernels/simd/math.hpp"
#include "kernels/simd/row_loop.hpp"
#include "kernels/simd/truths.hpp"

namespace whittle {
namespace {

// An operand that repeats is read from a vector's worth of copies, so that one loop serves every case.
WHITTLE_INLINE const float* spread(const void* operand, size_t step, float* copies) {
  if (step != 0) return static_cast<const float*>(operand);
  store(splat(*static_cast<const float*>(operand)), copies);
  return copies;
}

// `Result` is float, or uint8_t for a comparison.
template <class Result, class Function>
WHITTLE_INLINE void zip_rows(const void* left, size_t a_step, const void* right, size_t b_step, void* to,
                             size_t count, Function function) {
  if (count == 0) return;
  float copies[2][kLanes];
  const float* a = spread(left, a_step, copies[0]);
  const float* b = spread(right, b_step, copies[1]);
  auto* y = static_cast<Result*>(to);
  for (; count >= kLanes; count -= kLanes, a += a_step * kLanes, b += b_step * kLanes, y += kLanes) {
    store(function(load(a), load(b)), y);
  }
  if (count > 0) store_some(function(load_some(a, count), load_some(b, count, 1)), y, count);
}

// Halves go to the even neighbour. Numbers from 2^23 on are whole already.
WHITTLE_INLINE Floats nearest_whole(Floats x) {
  const Floats size = hn::Abs(x);
  const Floats shift = splat(0x1p23F);
  return hn::IfThenElse(size < shift, hn::CopySignToAbs(size + shift - shift, x), x);
}

WHITTLE_INLINE Floats floor_of(Floats x) {
  const Floats nearest = nearest_whole(x);
  return hn::IfThenElse(nearest > x, nearest - splat(1), nearest);
}

}  // namespace

WHITTLE_UNARY(clamp, between(x, alpha, beta))
WHITTLE_UNARY(exp, exp_of(x))
WHITTLE_UNARY(sigmoid, hn::Div(splat(1), one_over_sigmoid(x)))
WHITTLE_UNARY(swish, hn::Div(x, one_over_sigmoid(hn::Mul(alpha, x))))
WHITTLE_UNARY(gelu, gelu_of(x))
WHITTLE_UNARY(gelu_tanh, gelu_tanh_of(x))
WHITTLE_UNARY(hard_sigmoid, between(hn::MulAdd(x, alpha, beta), splat(0), splat(1)))
WHITTLE_UNARY(hard_swish,
              hn::Mul(x, between(hn::MulAdd(x, splat(1.0F / 6), splat(0.5F)), splat(0), splat(1))))
WHITTLE_UNARY(leaky_relu, leaky(x, alpha))
WHITTLE_UNARY(elu, hn::Mul(beta, hn::IfThenElse(x < splat(0), hn::Mul(alpha, exp_of(x) - splat(1)), x)))
WHITTLE_UNARY(absolute, hn::Abs(x))
WHITTLE_UNARY(negate, hn::Neg(x))
WHITTLE_UNARY(reciprocal, hn::Div(splat(1), x))
WHITTLE_UNARY(root, hn::Sqrt(x))
WHITTLE_UNARY(floor, floor_of(x))
WHITTLE_UNARY(ceil, hn::Neg(floor_of(hn::Neg(x))))
WHITTLE_UNARY(round, nearest_whole(x))

template <Isa Target>
void RowKernels<Target>::from_f16(const void* x, void* y, size_t count, const float* /*parameters*/) {
  const auto* from = static_cast<const uint16_t*>(x);
  auto* to = static_cast<float*>(y);
  for (; count >= kLanes; count -= kLanes, from += kLanes, to += kLanes) store(load_f16(from), to);
  if (count == 0) return;
  uint16_t rest[kLanes] = {};
  copy_bytes(rest, from, count * sizeof(uint16_t));
  store_some(load_f16(rest), to, count);
}

template <Isa Target>
void RowKernels<Target>::to_f16(const void* x, void* y, size_t count, const float* /*parameters*/) {
  const auto* from = static_cast<const float*>(x);
  auto* to = static_cast<uint16_t*>(y);
  for (; count >= kLanes; count -= kLanes, from += kLanes, to += kLanes) store_f16(load(from), to);
  if (count == 0) return;
  uint16_t rest[kLanes];
  store_f16(load_some(from, count), rest);
  copy_bytes(to, rest, count * sizeof(uint16_t));
}

#define WHITTLE_BINARY(name, Result, function)                                                       \
  template <Isa Target>                                                                              \
  void RowKernels<Target>::name(const void* a, size_t a_step, const void* b, size_t b_step, void* y, \
                                size_t count) {                                                      \
    zip_rows<Result>(a, a_step, b, b_step, y, count,                                                 \
                     [](Floats left, Floats right) { return function(left, right); });               \
  }
WHITTLE_BINARY(add, float, hn::Add)
WHITTLE_BINARY(subtract, float, hn::Sub)
WHITTLE_BINARY(multiply, float, hn::Mul)
WHITTLE_BINARY(divide, float, hn::Div)
WHITTLE_BINARY(leak, float, leaky)
WHITTLE_BINARY(greatest, float, greater_of)
WHITTLE_BINARY(least, float, lesser_of)
WHITTLE_BINARY(equal, uint8_t, hn::Eq)
WHITTLE_BINARY(less, uint8_t, hn::Lt)
WHITTLE_BINARY(less_or_equal, uint8_t, hn::Le)
WHITTLE_BINARY(greater, uint8_t, hn::Gt)
WHITTLE_BINARY(greater_or_equal, uint8_t, hn::Ge)
#undef WHITTLE_BINARY

template <Isa Target>
void RowKernels<Target>::select(const void* condition, size_t condition_step, const void* a, size_t a_step,
                                const void* b, size_t b_step, void* y, size_t count) {
  if (count == 0) return;
  float copies[2][kLanes];
  uint8_t same_truths[kLanes];
  const float* first = spread(a, a_step, copies[0]);
  const float* second = spread(b, b_step, copies[1]);
  const auto* truths = static_cast<const uint8_t*>(condition);
  if (condition_step == 0) truths = static_cast<uint8_t*>(__builtin_memset(same_truths, *truths, kLanes));
  auto* to = static_cast<float*>(y);
  size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    const Truths chosen = load_truths(truths + i * condition_step);
    store(hn::IfThenElse(chosen, load(first + i * a_step), load(second + i * b_step)), to + i);
  }
  for (; i < count; ++i)
    to[i] = *(truths[i * condition_step] != 0 ? first + i * a_step : second + i * b_step);
}

template struct RowKernels<kTarget>;

}  // namespace whittle
