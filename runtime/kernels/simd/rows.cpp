// Elementwise rows. The last elements of a row go through the same vector code as the rest, so an element's
// bits do not depend on where a row is split.
#include "kernels/simd/rows.hpp"

#include "kernels/simd/halves.hpp"
#include "kernels/simd/math.hpp"

namespace whittle {
namespace {

// `function` is `Floats(Floats x, Floats alpha, Floats beta)`.
template <class Function>
WHITTLE_INLINE void map_row(const void* from, void* to, size_t count, const float* parameters,
                            Function /*function*/) {
  struct Whole {
    [[gnu::noinline]] static void map(const float* x, float* y, size_t size, const float* given) {
      const Floats alpha = splat(given != nullptr ? given[0] : 0);
      const Floats beta = splat(given != nullptr ? given[1] : 0);
      for (size_t i = 0; i < size; i += kLanes) store(Function{}(load(x + i), alpha, beta), y + i);
    }
  };
  const size_t whole = count / kLanes * kLanes;
  Whole::map(static_cast<const float*>(from), static_cast<float*>(to), whole, parameters);
  if (whole == count) return;
  float rest[kLanes];
  store(load_some(static_cast<const float*>(from) + whole, count - whole), rest);
  Whole::map(rest, rest, kLanes, parameters);
  copy_bytes(static_cast<float*>(to) + whole, rest, (count - whole) * sizeof(float));
}

template <class Function>
WHITTLE_INLINE void zip_rows(const void* left, size_t a_step, const void* right, size_t b_step, void* to,
                             size_t count, Function function) {
  if (count == 0) return;
  const auto* a = static_cast<const float*>(left);
  const auto* b = static_cast<const float*>(right);
  auto* y = static_cast<float*>(to);
  // An operand that repeats is read from a vector's worth of copies, so that one loop serves every case.
  float a_copies[kLanes];
  float b_copies[kLanes];
  if (a_step == 0) {
    store(splat(*a), a_copies);
    a = a_copies;
  }
  if (b_step == 0) {
    store(splat(*b), b_copies);
    b = b_copies;
  }
  for (; count >= kLanes; count -= kLanes, a += a_step * kLanes, b += b_step * kLanes, y += kLanes) {
    store(function(load(a), load(b)), y);
  }
  if (count > 0) store_some(function(load_some(a, count), load_some(b, count, 1)), y, count);
}

}  // namespace

#define WHITTLE_UNARY(name, expression)                                                                    \
  template <Isa Target>                                                                                    \
  void RowKernels<Target>::name(const void* from, void* to, size_t count, const float* parameters) {       \
    map_row(                                                                                               \
        from, to, count, parameters,                                                                       \
        [](Floats x, [[maybe_unused]] Floats alpha, [[maybe_unused]] Floats beta) { return expression; }); \
  }
WHITTLE_UNARY(clamp, between(x, alpha, beta))
WHITTLE_UNARY(exp, exp_of(x))
WHITTLE_UNARY(erf, erf_of(x))
WHITTLE_UNARY(tanh, tanh_of(x))
WHITTLE_UNARY(sigmoid, hn::Div(splat(1), one_over_sigmoid(x)))
WHITTLE_UNARY(swish, hn::Div(x, one_over_sigmoid(hn::Mul(alpha, x))))
WHITTLE_UNARY(gelu, gelu_of(x))
WHITTLE_UNARY(gelu_tanh, gelu_tanh_of(x))
WHITTLE_UNARY(hard_sigmoid, between(hn::MulAdd(x, alpha, beta), splat(0), splat(1)))
WHITTLE_UNARY(hard_swish,
              hn::Mul(x, between(hn::MulAdd(x, splat(1.0F / 6), splat(0.5F)), splat(0), splat(1))))
#undef WHITTLE_UNARY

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

#define WHITTLE_BINARY(name, function)                                                               \
  template <Isa Target>                                                                              \
  void RowKernels<Target>::name(const void* a, size_t a_step, const void* b, size_t b_step, void* y, \
                                size_t count) {                                                      \
    zip_rows(a, a_step, b, b_step, y, count,                                                         \
             [](Floats left, Floats right) { return function(left, right); });                       \
  }
WHITTLE_BINARY(add, hn::Add)
WHITTLE_BINARY(subtract, hn::Sub)
WHITTLE_BINARY(multiply, hn::Mul)
WHITTLE_BINARY(divide, hn::Div)
WHITTLE_BINARY(larger, at_least)
#undef WHITTLE_BINARY

template struct RowKernels<kTarget>;

}  // namespace whittle
