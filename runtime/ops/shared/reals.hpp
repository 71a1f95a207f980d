// For operators that calculate in double precision whatever their element type.
#pragma once

#include "kernels/convert.hpp"
#include "ops/framework/setup.hpp"

namespace whittle {

// Unlike a cast, this is defined for every value: an integer is truncated and saturates, and NaN becomes 0.
template <class T>
T from_real(double value) {
  if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
    return truncate<T>(value);
  } else {
    return static_cast<T>(value);
  }
}

inline bool is_real(DType type) { return type == DType::f32 || type == DType::f64; }

// An element of an f32 or f64 tensor, for small operands whose type is not worth a gate.
inline double real_at(const Tensor& tensor, int64_t at) {
  return tensor.type() == DType::f32 ? tensor.data<float>()[at] : tensor.data<double>()[at];
}

inline void set_real(Tensor& tensor, int64_t at, double value) {
  if (tensor.type() == DType::f32) {
    tensor.data<float>()[at] = static_cast<float>(value);
  } else {
    tensor.data<double>()[at] = value;
  }
}

// Fails unless the input is skipped or is f32 or f64, as real_at() needs.
inline Status require_real(const Setup& op, size_t index) {
  const DType type = op.type(index);
  REQUIRE(!op.has(index) || is_real(type), "input %zu cannot be %s", index, name_of(type));
  return {};
}

}  // namespace whittle
