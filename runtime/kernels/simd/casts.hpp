// UnaryRows between f32 and the integer types that models convert in bulk. They give the bits of
// kernels/convert.hpp.
#pragma once

#include "kernels/simd/dispatch.hpp"

namespace whittle {

template <Isa Target>
struct CastKernels {
  static void from_i32(const void* x, void* y, size_t count, const float* parameters);
  static void from_i64(const void* x, void* y, size_t count, const float* parameters);
  // Also from bool.
  static void from_u8(const void* x, void* y, size_t count, const float* parameters);
  static void to_i32(const void* x, void* y, size_t count, const float* parameters);
  static void to_u8(const void* x, void* y, size_t count, const float* parameters);
  static void to_bool(const void* x, void* y, size_t count, const float* parameters);
};

}  // namespace whittle
