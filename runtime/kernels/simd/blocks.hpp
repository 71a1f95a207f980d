// The pieces of work that drivers in kernels/ hand to SIMD kernels. Plain data, shared by all instruction
// sets.
#pragma once

#include <cstdint>

namespace whittle {

// With two vectors a row, 12 accumulators: with 2 for the panel and 1 or 2 for the left operand, all 16
// registers of AVX2.
inline constexpr int kTileRows = 6;

// Part of a product: some rows, some panels and a stretch of the depth.
struct GemmBlock {
  // The stretch of a row is `run_count` runs of `run_length` floats, at the offsets `runs` from its pointer.
  const float* const* left;
  const int64_t* runs;
  int64_t run_count;
  int64_t run_length;
  int64_t rows;

  const float* panel;
  int64_t panel_stride;
  int64_t columns;
  // The part of the right operand that the next block starts with, to be prefetched.
  const float* next_panel;

  float* out;
  int64_t out_stride;
  // The sums go on from `out` if set; otherwise they start from `bias`, or zero if that is null.
  bool resume;
  const float* bias;
  // Null and infinite except in the last stretch.
  const float* residual;
  float low;
  float high;
};

// One row of a depthwise convolution's output, channels last. It needs two vectors' worth of channels.
struct DepthwiseRow {
  // The pixels under the window's rows, `line_length` for each, padding included; padding points to zeros.
  const float* const* lines;
  int64_t line_length;
  int64_t kernel_height;
  int64_t kernel_width;
  int64_t stride;
  int64_t dilation;
  // [kernel_height, kernel_width, channels]
  const float* weights;
  const float* bias;
  int64_t channels;
  float* out;
  int64_t width;
  float low;
  float high;
};

// Winograd's F(4x4, 3x3) on the points 0, +-kNear, +-kFar and infinity. These two round less than 1 and 2.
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

}  // namespace whittle
