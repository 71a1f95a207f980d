// Depthwise convolutions of f32.
#pragma once

#include "kernels/simd/dispatch.hpp"

namespace whittle {

// The outputs that are computed together. It divides the widths in most image networks.
inline constexpr int kDepthwisePixels = 7;

// One row of a depthwise convolution's output, channels last.
struct DepthwiseRow {
  // The pixels under the window's rows, `line_length` for each, padding included; padding points to zeros.
  // They reach as far as if `width` were a multiple of kDepthwisePixels, and one pixel further.
  const float* const* lines;
  int64_t line_length;
  int64_t kernel_height;
  int64_t kernel_width;
  int64_t stride;
  int64_t dilation;
  // A power of two. Channel c is in a group with each c ^ p, for the partners p below it.
  int64_t group_size;
  // [partners, kernel_height, kernel_width, channels]
  const float* weights;
  const float* bias;
  int64_t channels;
  float* out;
  int64_t width;
  float low;
  float high;
};

template <Isa Target>
struct DepthwiseKernels {
  // Unless `Grouped`, the size of a group is 1.
  template <bool Grouped>
  static void depthwise(const DepthwiseRow& given);
  static int largest_group();
  static int least_channels();
};

}  // namespace whittle
