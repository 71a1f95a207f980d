// Conversions between f32 and integers of 8 or 16 bits.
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
  // An element of 16 bits stands for (element ^ flip) - zero, as a byte does with its ByteCode.
  static void quantize16(const float* x, float scale, int32_t flip, int32_t zero, uint16_t* y, size_t count);
  static void dequantize16(const uint16_t* x, float scale, int32_t flip, int32_t zero, float* y,
                           size_t count);
};

}  // namespace whittle
