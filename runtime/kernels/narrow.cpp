#include "kernels/narrow.hpp"

namespace whittle {
namespace {

constexpr int kDoubleMantissaBits = 52;
constexpr int kDoubleBias = 1023;
constexpr uint64_t kDoubleOne = uint64_t{1} << kDoubleMantissaBits;
constexpr int kE8m0Bias = 127;
constexpr uint8_t kE8m0Nan = 0xff;

double power_of_two(int exponent) {
  return __builtin_bit_cast(double, (exponent + kDoubleBias) * kDoubleOne);
}

uint64_t magnitude_bits(double value) { return __builtin_bit_cast(uint64_t, __builtin_fabs(value)); }

}  // namespace

float decode_float(const FloatFormat& format, uint32_t code) {
  if (code == format.sign && format.nan == format.sign) return __builtin_nanf("");
  const uint32_t magnitude = code & (format.sign - 1U);
  float value = magnitude == format.infinity ? kInfinity : __builtin_nanf("");
  if (magnitude <= format.largest) {
    const int exponent = max(static_cast<int>(magnitude >> format.mantissa_bits), 1);
    const uint32_t significand = magnitude - ((exponent - 1) << format.mantissa_bits);
    value = static_cast<float>(significand * power_of_two(exponent - format.bias - format.mantissa_bits));
  }
  return (code & format.sign) != 0 ? -value : value;
}

uint32_t encode_float(const FloatFormat& format, double value, bool saturate) {
  const uint32_t sign = __builtin_signbit(value) ? format.sign : 0;
  if (__builtin_isnan(value)) return format.nan | sign;

  const uint64_t bits = magnitude_bits(value);
  const int given_exponent = static_cast<int>(bits >> kDoubleMantissaBits) - kDoubleBias;
  const int exponent = max(given_exponent, 1 - format.bias);
  const int dropped = min(kDoubleMantissaBits - format.mantissa_bits + exponent - given_exponent, 63);
  const uint64_t significand = bits % kDoubleOne + kDoubleOne;
  const uint64_t rounded =
      (significand + (uint64_t{1} << (dropped - 1)) - 1 + (significand >> dropped & 1)) >> dropped;
  // The significand's leading one adds to the exponent field, and so does a carry out of the rounding.
  const auto code = static_cast<uint32_t>(((exponent + format.bias - 1) << format.mantissa_bits) + rounded);

  if (code == 0 && format.nan == format.sign) return 0;
  if (code <= format.largest) return code | sign;
  if (saturate || format.nan == 0) return format.largest | sign;
  return (format.infinity != 0 ? format.infinity : format.nan) | sign;
}

float decode_e8m0(uint8_t code) {
  return code == kE8m0Nan ? __builtin_nanf("") : static_cast<float>(power_of_two(code - kE8m0Bias));
}

uint8_t encode_e8m0(double value, bool saturate, ExponentRounding rounding) {
  if (__builtin_isnan(value)) return kE8m0Nan;
  uint64_t bits = magnitude_bits(value);
  if (rounding != ExponentRounding::down)
    bits += rounding == ExponentRounding::up ? kDoubleOne - 1 : kDoubleOne / 2;
  const int code = static_cast<int>(bits >> kDoubleMantissaBits) - kDoubleBias + kE8m0Bias;
  const int nearest = clamp(code, 0, kE8m0Nan - 1);
  return saturate || nearest == code ? static_cast<uint8_t>(nearest) : kE8m0Nan;
}

}  // namespace whittle
