// Sums and normalizations of a row of f32.
#pragma once

#include "kernels/simd/dispatch.hpp"

namespace whittle {

// The lanes of the widest vector.
inline constexpr int64_t kLeastColumns = 16;

// One row of a local response normalization: x / (bias + weight * squares)^exponent, where the squares are
// those of `taps` rows of `neighbours` that are `step` apart.
template <class T>
struct Response {
  const T* x;
  T* y;
  int64_t count;
  const T* neighbours;
  int64_t taps;
  int64_t step;
  T bias;
  T weight;
  T exponent;
};

template <Isa Target>
struct NormKernels {
  // Over one row; `y` may be `x`.
  static float sum(const float* x, size_t count);
  static float sum_of_squares(const float* x, size_t count);
  static void softmax(const float* x, float* y, size_t count);
  static void log_softmax(const float* x, float* y, size_t count);
  // The softmax of x * scale + mask, where `mask` may be null. Returns false if the result is NaN.
  static bool masked_softmax(const float* x, float scale, const float* mask, float* y, size_t count);
  // `bias` may be null. `statistics` receives the row's mean and the inverse of its standard deviation.
  static void layer_norm(const float* x, const float* scale, const float* bias, float epsilon, float* y,
                         size_t count, float* statistics);

  // The softmax of each of `count` columns, whose `length` elements are `step` apart. It needs at least
  // kLeastColumns, and `y` must not be `x`.
  static void softmax_columns(const float* x, float* y, size_t count, size_t length, size_t step);
  // For an exponent of 0.75.
  static void local_response(const Response<float>& response);
};

}  // namespace whittle
