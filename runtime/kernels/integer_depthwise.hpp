// 8-bit depthwise convolution over two spatial axes, channels last.
#pragma once

#include "base/isa.hpp"
#include "base/tensor.hpp"
#include "base/thread_pool.hpp"
#include "kernels/simd/integer_depthwise.hpp"

namespace whittle {

// Sizes are [height, width].
struct DepthwiseImages {
  int64_t batch;
  int64_t channels;
  const uint8_t* images;
  ByteCode code;
  const Shape& input;
  const Shape& strides;
  const Shape& pads_before;
  const Shape& output;
  const int32_t* packed_weights;
  IntegerOutput result;
  // Null for an output of bytes.
  WriteSums write = nullptr;
};

class ByteDepthwise {
 public:
  // For weights [channels, 1, height, width], or without the height, and these dilations along those two
  // axes.
  ByteDepthwise(Isa isa, const Tensor& weights, const Tensor& zero_points, int64_t line_dilation,
                int64_t pixel_dilation)
      : ByteDepthwise(isa, WHITTLE_INTEGER_SIMD(isa, IntegerDepthwiseKernels, quads)(), weights, zero_points,
                      line_dilation, pixel_dilation) {}

  // The packed size in i32 words.
  int64_t packed_size(int64_t channels) const {
    return round_up(channels, panel_width_) * height_ * line_taps();
  }
  void pack(const Tensor& weights, const Tensor& zero_points, int32_t* packed) const;
  Status convolve(Workers workers, Memory memory, const DepthwiseImages& work) const;

 private:
  ByteDepthwise(Isa isa, ConvolveDepthwise quads, const Tensor& weights, const Tensor& zero_points,
                int64_t line_dilation, int64_t pixel_dilation);

  // Dilation leaves gaps between the weights of a tap.
  int64_t tap_weights() const { return ceil_div(32 / weight_bits_, pixel_dilation_); }
  int64_t line_taps() const { return ceil_div(width_, tap_weights()); }

  ConvolveDepthwise kernel_;
  int64_t weight_bits_ = 16;
  int64_t panel_width_;
  int64_t height_;
  int64_t width_;
  int64_t line_dilation_;
  int64_t pixel_dilation_;
};

}  // namespace whittle
