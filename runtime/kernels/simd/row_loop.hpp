// The loop around a function of one vector, for the sources of RowKernels.
#pragma once

#include "kernels/simd/rows.hpp"
#include "kernels/simd/vectors.hpp"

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

}  // namespace
}  // namespace whittle

#define WHITTLE_UNARY(name, expression)                                                                    \
  template <Isa Target>                                                                                    \
  void RowKernels<Target>::name(const void* from, void* to, size_t count, const float* parameters) {       \
    map_row(                                                                                               \
        from, to, count, parameters,                                                                       \
        [](Floats x, [[maybe_unused]] Floats alpha, [[maybe_unused]] Floats beta) { return expression; }); \
  }
