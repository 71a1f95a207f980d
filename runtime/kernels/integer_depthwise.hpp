// 8-bit depthwise convolution over two spatial axes, channels last and with no dilation along a line.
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
  const Shape& kernel;
  const Shape& strides;
  const Shape& pads_before;
  const Shape& output;
  int64_t line_dilation;
  const int32_t* packed_weights;
  IntegerOutput result;
};

class ByteDepthwise {
 public:
  ByteDepthwise() = default;
  explicit ByteDepthwise(Isa isa);

  // The packed size in i32 words, for weights of shape [channels, 1, height, width].
  int64_t packed_size(const Shape& weights) const {
    return round_up(weights[0], panel_width_) * weights[2] * ceil_div(weights[3], 2);
  }
  void pack(const Tensor& weights, const Tensor& zero_points, int32_t* packed) const;
  Status convolve(Workers workers, Memory memory, const DepthwiseImages& work) const;

 private:
  void (*kernel_)(const IntegerDepthwise& job) = nullptr;
  int64_t panel_width_ = 0;
};

}  // namespace whittle
