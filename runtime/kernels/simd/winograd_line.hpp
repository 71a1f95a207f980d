// The transforms of Winograd's convolution along one axis.
#pragma once

#include "kernels/simd/dispatch.hpp"

namespace whittle {

// The points are 0, then each of these and its negative, then infinity. With r taps, they give 9 - r outputs.
inline constexpr float kLinePairs[] = {0.5F, 1, 2};
inline constexpr int kLinePoints = 8;

// It needs one vector's worth of channels.
struct LineTile {
  // The transformed tile: `channels` floats for each point.
  float* points;
  int64_t point_stride;
  int64_t channels;
  // For the input transform. Padding points to zeros.
  const float* in[kLinePoints];
  // For the output transform: how many outputs the points give, and how many of those are stored.
  int64_t outputs;
  int64_t stored;
  float* out;
  int64_t out_stride;
  const float* bias;
  const float* residual;
  float low;
  float high;
};

template <Isa Target>
struct LineKernels {
  // Each point's row is a sum of the taps' rows, weighted by factors[tap][point]. The taps' rows follow each
  // other, and `count`, their length, is a multiple of the number of lanes.
  static void line_filter(const float* taps, int64_t tap_count, const float* factors, float* points,
                          int64_t point_stride, int64_t count);
  static void line_input(const LineTile& given);
  static void line_output(const LineTile& given);
};

}  // namespace whittle
