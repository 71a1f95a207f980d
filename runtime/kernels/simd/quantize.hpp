// Conversions between f32 and bytes.
#pragma once

#include "kernels/simd/byte_codes.hpp"
#include "kernels/simd/dispatch.hpp"

namespace whittle {

template <Isa Target>
struct QuantizeKernels {
  // Lowers range[0] and raises range[1] until they hold every number of `x`.
  static void widen_range(const float* x, size_t count, float* range);
  static void quantize(const float* x, float scale, const ByteCode& code, uint8_t* y, size_t count);
  static void dequantize(const uint8_t* x, float scale, const ByteCode& code, float* y, size_t count);
};

}  // namespace whittle
