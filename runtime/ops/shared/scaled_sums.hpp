// The output of a dynamically quantized product: f32, as its sums times a scale plus a bias.
#pragma once

#include "kernels/simd/byte_codes.hpp"
#include "kernels/strided.hpp"
#include "ops/framework/call.hpp"

namespace whittle {

// Sets the scales and offsets of `output`. `factors` has one element, or one for each column as `bias` has,
// which may be absent.
inline Status scale_sums(Call& call, const Tensor& factors, const Tensor& bias, int64_t columns,
                         IntegerOutput& output) {
  const int64_t padded = columns + kMostPanelWidth;
  float* scales = nullptr;
  TRY(call.scratch(2 * padded, scales));
  float* offsets = scales + padded;
  zero_bytes(scales, 2 * padded * sizeof(float));
  const auto spread = [&](const float* given, bool repeats, float* to) {
    if (repeats) return fill(to, columns, given, sizeof(float));
    copy_bytes(to, given, columns * sizeof(float));
  };
  // Adding -0 changes nothing, not even the sign of a zero.
  static constexpr float kNoBias = -0.0F;
  spread(factors.data<float>(), factors.count() == 1, scales);
  spread(bias.present() ? bias.data<float>() : &kNoBias, !bias.present(), offsets);
  output.scales = scales;
  output.offsets = offsets;
  return {};
}

}  // namespace whittle
