// Tensors of u8 or i8 that stand for numbers, through a zero point.
#pragma once

#include "base/tensor.hpp"
#include "kernels/simd/byte_codes.hpp"

namespace whittle {

constexpr bool is_byte(DType type) { return type == DType::u8 || type == DType::i8; }

// The largest product of two bytes after their zero points are subtracted.
inline constexpr int64_t kLargestByteProduct = int64_t{255} * 255;
// A sum of this many such products always fits in 32 bits.
inline constexpr int64_t kMostByteDepth = INT32_MAX / kLargestByteProduct;

// Returns the ByteCode of a tensor of this type. `zero_points` is absent, has one element for the whole
// tensor, or is read at `index`.
inline ByteCode byte_code(DType type, const Tensor& zero_points, int64_t index = 0) {
  const int64_t count = zero_points.count();
  const uint8_t flip = type == DType::i8 ? 0x80 : 0;
  return {flip, static_cast<uint8_t>(flip ^
                                     (count == 0 ? 0 : zero_points.data<uint8_t>()[count == 1 ? 0 : index]))};
}

// What a clamp before the quantization leaves of the bytes. A clamp that has a bound needs a positive scale.
inline ByteBounds byte_bounds(float low, float high, float scale, ByteCode code) {
  if (low == -kInfinity && high == kInfinity) return {};
  // Adding this rounds to an integer, ties to even.
  constexpr float kRounder = 0x1.8p23F;
  const auto zero = static_cast<float>(code.zero);
  const auto byte = [&](float bound) {
    return static_cast<uint8_t>(clamp(bound / scale, -zero, 255 - zero) + kRounder - kRounder + zero);
  };
  return {byte(low), byte(high)};
}

}  // namespace whittle
