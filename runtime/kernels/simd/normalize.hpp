// Sums and normalizations of a row of f32.
#pragma once

#include "kernels/simd/dispatch.hpp"

namespace whittle {

template <Isa Target>
struct NormKernels {
  // Over one row; `y` may be `x`.
  static float sum(const float* x, size_t count);
  static void softmax(const float* x, float* y, size_t count);
  // The softmax of x * scale + mask, where `mask` may be null. Returns false if the result is NaN.
  static bool masked_softmax(const float* x, float scale, const float* mask, float* y, size_t count);
  // `bias` may be null. `statistics` receives the row's mean and the inverse of its standard deviation.
  static void layer_norm(const float* x, const float* scale, const float* bias, float epsilon, float* y,
                         size_t count, float* statistics);
};

}  // namespace whittle
