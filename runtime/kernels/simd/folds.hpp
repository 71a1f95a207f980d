// Sums and extremes of f32: of rows that are laid over each other, and along one row.
#pragma once

#include "kernels/simd/dispatch.hpp"

namespace whittle {

// Makes `rows` rows of `count` elements. Each combines `taps` rows of the input, at least one, element by
// element. Steps are in elements.
struct Fold {
  const void* x;
  void* y;
  int64_t count;
  int64_t taps;
  int64_t tap_step;
  // Multiplies a sum.
  double scale = 1;
  int64_t rows = 1;
  int64_t x_step = 0;
  int64_t y_step = 0;
};
using FoldRows = void (*)(const Fold& fold);

template <Isa Target>
struct FoldKernels {
  // FoldRows. Only add() scales its result.
  static void add(const Fold& fold);
  // Skips a NaN, unless it is the first tap.
  static void larger(const Fold& fold);
  // These give NaN if any tap is NaN.
  static void greatest(const Fold& fold);
  static void least(const Fold& fold);

  // The greatest of the elements times `sign`, which is 1 or -1. NaN if any is NaN.
  static float peak(const float* x, size_t count, float sign);
  // The position of the first element that, times `sign`, is NaN or at least `bound`. `count` if there is
  // none.
  static size_t find(const float* x, size_t count, float sign, float bound);
};

}  // namespace whittle
