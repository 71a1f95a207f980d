// Transposed f32 convolutions, as ordinary ones.
//
// Along an axis with stride s, output s * i + r gets only the taps r, r + s, ... of the inputs i, i - 1, ...
// So each phase r is a convolution with a stride of 1, and phases with equally many taps read the same
// windows. Each such bundle of phases is one convolution with more filters, whose results are then
// interleaved. An axis has one bundle if the stride divides the kernel, and two otherwise.
#pragma once

#include "kernels/conv.hpp"

namespace whittle {

// Whether every phase has a tap, and there are few enough axes.
bool has_phases(const Shape& weights, const Shape& strides);

// `Algorithm` is GeneralConv, or RepeatingConv if each group has one channel.
template <class Algorithm>
class TransposedConv {
 public:
  // `weights` is as ONNX has it: [channels, filters of a group, kernel...]. The dilations are 1.
  TransposedConv(Isa isa, const Shape& weights, int64_t groups, const Shape& strides)
      : algorithm_(isa), weights_(weights), strides_(strides), groups_(groups) {}

  int64_t packed_size() const;
  Status pack(const float* weights, float* packed) const;
  // `conv.window` leads from the output to the input. The input is dense, and `out_strides` are of [batch,
  // spatial..., channels]. `conv.filters` is not read, and the epilogue has no residual.
  Status run(const Convolution& conv, const Shape& out_strides) const;

 private:
  struct Bundle;

  // Stops at the first error.
  Status each_bundle(FunctionRef<Status(const Bundle& bundle)> visit) const;
  Status run_band(const Convolution& conv, const Shape& out_strides) const;
  void interleave(const Convolution& conv, const Shape& out_strides, const Bundle& bundle,
                  const Convolution& part) const;

  Algorithm algorithm_;
  Shape weights_;
  Shape strides_;
  int64_t groups_;
};

}  // namespace whittle
