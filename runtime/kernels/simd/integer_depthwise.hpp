// Depthwise convolutions of bytes.
#pragma once

#include "kernels/simd/byte_codes.hpp"
#include "kernels/simd/dispatch.hpp"

namespace whittle {

// Some lines of a depthwise convolution's output, for one panel's width of channels. Images are channels
// last.
struct IntegerDepthwise {
  static constexpr int kPixels = 4;

  const uint8_t* image;
  ByteCode code;
  int64_t height;
  int64_t width;
  int64_t channels;
  int64_t channel;

  // The plane is a decoded copy of the part of the padded image that these lines read. It holds a panel's
  // width of numbers for each pixel.
  int64_t top;
  int64_t left;
  int64_t plane_height;
  int64_t plane_width;
  int32_t* plane;

  // A tap is neighbouring weights of a line in one word: two as i16, or four as i8. `taps` are their offsets
  // in the plane, in pixels.
  const int64_t* taps;
  int64_t tap_count;
  // [taps, panel width]
  const int32_t* weights;
  int64_t line_stride;
  int64_t pixel_stride;

  int64_t out_height;
  // The plane must be wide enough for whole groups of kPixels.
  int64_t out_width;
  // The first pixel of these lines, counted through the whole output.
  int64_t first_pixel;
  IntegerOutput result;
  // Null for an output of bytes, which the kernel makes in registers.
  WriteSums write;
};

using ConvolveDepthwise = void (*)(const IntegerDepthwise& job);

template <Isa Target>
struct IntegerDepthwiseKernels {
  // For taps of two weights.
  static void pairs(const IntegerDepthwise& job);
  // The kernel for taps of four, or null if the instruction set has no exact dot products.
  static ConvolveDepthwise quads();
};

}  // namespace whittle
