// The transforms of Winograd's convolution.
#pragma once

#include "kernels/simd/dispatch.hpp"

namespace whittle {

// Winograd's F(4x4, 3x3) on the points 0, +-kWinogradNear, +-kWinogradFar and infinity. These values give
// less rounding error than the usual 1 and 2.
inline constexpr float kWinogradNear = 0.625F;
inline constexpr float kWinogradFar = 1.5F;
inline constexpr int kWinogradIn = 6;
inline constexpr int kWinogradOut = 4;
inline constexpr int kWinogradPoints = kWinogradIn * kWinogradIn;

// One tile, channels last. It needs one vector's worth of channels.
struct WinogradTile {
  // The transformed tile: `channels` floats for each point.
  float* points;
  int64_t point_stride;
  int64_t channels;
  // For the input transform: the 6x6 pixels; padding points to zeros.
  const float* in[kWinogradPoints];
  // For the output transform: the top left pixel, and how many rows and columns are inside the image.
  float* out;
  int64_t out_row_stride;
  int rows;
  int columns;
  const float* bias;
  const float* residual;
  float low;
  float high;
};

template <Isa Target>
struct WinogradKernels {
  // The bits of each row's largest magnitude, which order as the numbers do, with NaN above infinity. A row
  // has at least one vector.
  static void magnitudes(const float* x, int64_t rows, int64_t columns, int32_t* largest);
  // Transforms three rows of taps into six rows of points. `count` is a multiple of the number of lanes.
  static void winograd_filter(const float* taps, int64_t tap_stride, float* points, int64_t point_stride,
                              int64_t count);
  static void winograd_input(const WinogradTile& tile);
  static void winograd_output(const WinogradTile& tile);
};

}  // namespace whittle
