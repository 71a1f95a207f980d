// The element types that C++ has no arithmetic for: floats of 16, 8 and 4 bits, and integers of 4 and 2.
#pragma once

#include "base/dtype.hpp"

namespace whittle {

// A binary float with a sign and subnormals. The codes are those of positive values.
struct FloatFormat {
  uint8_t mantissa_bits = 0;
  uint8_t bias = 0;
  uint16_t sign = 0;
  uint16_t largest = 0;
  // 0 if there is none.
  uint16_t infinity = 0;
  // The code of NaN, or 0 if there is none. It equals `sign` in formats where NaN takes the place of negative
  // zero.
  uint16_t nan = 0;
};

// All zeros for any other type, and for f8e8m0, which is only an exponent.
constexpr FloatFormat float_format(DType type) {
  switch (type) {
    case DType::f16: return {10, 15, 0x8000, 0x7bff, 0x7c00, 0x7e00};
    case DType::bf16: return {7, 127, 0x8000, 0x7f7f, 0x7f80, 0x7fc0};
    case DType::f8e4m3fn: return {3, 7, 0x80, 0x7e, 0, 0x7f};
    case DType::f8e4m3fnuz: return {3, 8, 0x80, 0x7f, 0, 0x80};
    case DType::f8e5m2: return {2, 15, 0x80, 0x7b, 0x7c, 0x7e};
    case DType::f8e5m2fnuz: return {2, 16, 0x80, 0x7f, 0, 0x80};
    case DType::f4e2m1: return {1, 1, 0x8, 0x7, 0, 0};
    default: return {};
  }
}

float decode_float(const FloatFormat& format, uint32_t code);
// Rounds once, to the nearest, ties to even. A value that is too large becomes the largest finite one if
// `saturate` is set or the format has neither infinity nor NaN, and otherwise becomes infinity or NaN. A
// format without NaN encodes NaN as zero.
uint32_t encode_float(const FloatFormat& format, double value, bool saturate);

enum class ExponentRounding : uint8_t { up, down, nearest };
float decode_e8m0(uint8_t code);
// Ignores the sign. What is out of range, such as zero, becomes the nearest end if `saturate` is set, or NaN.
uint8_t encode_e8m0(double value, bool saturate, ExponentRounding rounding);

// Faster forms of the above for f16 and bf16, in which whole models are stored.
WHITTLE_INLINE float decode_f16(uint16_t code) {
  const uint32_t magnitude = code & 0x7fffU;
  uint32_t bits = (magnitude << 13) + ((magnitude >= 0x7c00 ? 224U : 112U) << 23);
  if (magnitude < 0x400) bits = __builtin_bit_cast(uint32_t, static_cast<float>(magnitude) * 0x1p-24F);
  return __builtin_bit_cast(float, bits | (code & 0x8000U) << 16);
}
WHITTLE_INLINE uint16_t encode_f16(float value) {
  const auto bits = __builtin_bit_cast(uint32_t, value);
  const uint32_t magnitude = bits & 0x7fffffffU;
  uint32_t code = min((magnitude - (112U << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13, 0x7c00);
  // One unit in the last place of 0.5F equals the smallest f16 subnormal, so adding 0.5F does the rounding.
  if (magnitude < 113U << 23) code = __builtin_bit_cast(uint32_t, __builtin_fabsf(value) + 0.5F) & 0x7ff;
  if (magnitude > 0x7f800000U) code = 0x7e00;
  return static_cast<uint16_t>(code | (bits >> 16 & 0x8000));
}
WHITTLE_INLINE float decode_bf16(uint16_t code) { return __builtin_bit_cast(float, uint32_t{code} << 16); }
WHITTLE_INLINE uint16_t encode_bf16(float value) {
  const auto bits = __builtin_bit_cast(uint32_t, value);
  const bool nan = (bits & 0x7fffffffU) > 0x7f800000U;
  return static_cast<uint16_t>(nan ? (bits >> 16 & 0x8000) | 0x7fc0
                                   : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

// 0 unless the type is u4, i4, u2 or i2.
constexpr int sub_byte_bits(DType type) {
  if (type == DType::u4 || type == DType::i4) return 4;
  return type == DType::u2 || type == DType::i2 ? 2 : 0;
}
WHITTLE_INLINE constexpr int decode_sub_byte(DType type, uint8_t code) {
  const int range = 1 << sub_byte_bits(type);
  const int value = code & (range - 1);
  return (type == DType::i4 || type == DType::i2) && value >= range / 2 ? value - range : value;
}
// Drops the bits that do not fit.
WHITTLE_INLINE constexpr uint8_t encode_sub_byte(DType type, uint64_t value) {
  return static_cast<uint8_t>(value & ((1U << sub_byte_bits(type)) - 1));
}

}  // namespace whittle
