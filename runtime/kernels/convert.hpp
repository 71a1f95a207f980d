// Functions that convert a row of elements between numeric types.
//
// Every type widens exactly to f64, i64 or u64, and every type can be made from those three with one
// rounding. So any conversion takes at most two steps, and the number of functions grows with the number of
// types rather than with the number of pairs.
#pragma once

#include <limits>

#include "kernels/narrow.hpp"

namespace whittle {

constexpr DType wide_type(DType type) {
  if (type == DType::f32 || type == DType::f64 || type == DType::f8e8m0 || float_format(type).sign != 0) {
    return DType::f64;
  }
  return type == DType::u64 ? type : DType::i64;
}

template <class T>
inline constexpr bool kIsReal = wide_type(dtype_of<T>) == DType::f64;

// Options for converting to the 8-bit floats.
struct Narrowing {
  bool saturate = true;
  ExponentRounding rounding = ExponentRounding::up;
};

using ConvertRow = void (*)(const void* x, void* y, size_t count, Narrowing narrowing);

// The element as a number that C++ can compute with.
template <class T>
WHITTLE_INLINE auto decode(T element) {
  constexpr DType kType = dtype_of<T>;
  if constexpr (std::is_arithmetic_v<T>) {
    return element;
  } else if constexpr (kType == DType::f16) {
    return decode_f16(element.bits);
  } else if constexpr (kType == DType::bf16) {
    return decode_bf16(element.bits);
  } else if constexpr (kType == DType::f8e8m0) {
    return decode_e8m0(element.bits);
  } else if constexpr (kIsReal<T>) {
    static constexpr FloatFormat kFormat = float_format(kType);
    return decode_float(kFormat, element.bits);
  } else {
    return decode_sub_byte(kType, element.bits);
  }
}

// Rounds toward zero and stops at the ends of the range. NaN gives 0.
template <class Integer, class Real>
WHITTLE_INLINE Integer truncate(Real value) {
  using Limits = std::numeric_limits<Integer>;
  if (value >= static_cast<Real>(Limits::max())) return Limits::max();
  if (value > static_cast<Real>(Limits::min())) return static_cast<Integer>(value);
  return value < 0 ? Limits::min() : 0;
}

// Converts to a double exactly if possible. Otherwise the integer's lost low bits are folded into one sticky
// bit, so that rounding the double to a narrower float gives what rounding the integer would.
template <class Number>
WHITTLE_INLINE double sticky_double(Number value) {
  if constexpr (std::is_integral_v<Number> && sizeof(Number) == 8) {
    constexpr Number kLost = 0x7ff;
    const bool is_long = __builtin_fabs(static_cast<double>(value)) >= 0x1p53;
    if (is_long && (value & kLost) != 0) value = (value & ~kLost) | (kLost + 1);
  }
  return static_cast<double>(value);
}

// Integers lose the high bits that do not fit. A float first goes through truncate(), to at least 32 bits.
template <class T, class Number>
WHITTLE_INLINE T encode(Number value, [[maybe_unused]] Narrowing narrowing) {
  constexpr DType kType = dtype_of<T>;
  if constexpr (std::is_floating_point_v<Number> && !kIsReal<T> && kType != DType::boolean) {
    return encode<T>(truncate<std::conditional_t<sizeof(T) >= 4, T, int32_t>>(value), narrowing);
  } else if constexpr (std::is_arithmetic_v<T>) {
    return static_cast<T>(value);
  } else if constexpr (is_half(kType) && std::is_same_v<Number, float>) {
    return {kType == DType::f16 ? encode_f16(value) : encode_bf16(value)};
  } else if constexpr (kType == DType::f8e8m0) {
    return {encode_e8m0(sticky_double(value), narrowing.saturate, narrowing.rounding)};
  } else if constexpr (kIsReal<T>) {
    static constexpr FloatFormat kFormat = float_format(kType);
    const bool saturate = narrowing.saturate && !is_half(kType);
    return {static_cast<decltype(T::bits)>(encode_float(kFormat, sticky_double(value), saturate))};
  } else {
    return {encode_sub_byte(kType, value)};
  }
}

template <class From, class To>
void convert_row(const void* x, void* y, size_t count, Narrowing narrowing) {
  for (size_t i = 0; i < count; ++i) {
    static_cast<To*>(y)[i] = encode<To>(decode(static_cast<const From*>(x)[i]), narrowing);
  }
}

}  // namespace whittle
