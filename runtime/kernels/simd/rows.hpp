// Elementwise functions of f32.
#pragma once

#include "kernels/simd/dispatch.hpp"

namespace whittle {

template <Isa Target>
struct RowKernels {
  // UnaryRows over f32. Parameters are in brackets.
  static void clamp(const void* x, void* y, size_t count, const float* parameters);  // [low, high]
  static void exp(const void* x, void* y, size_t count, const float* parameters);
  static void erf(const void* x, void* y, size_t count, const float* parameters);
  static void tanh(const void* x, void* y, size_t count, const float* parameters);
  static void sigmoid(const void* x, void* y, size_t count, const float* parameters);
  static void swish(const void* x, void* y, size_t count, const float* parameters);  // [alpha]
  static void gelu(const void* x, void* y, size_t count, const float* parameters);
  static void gelu_tanh(const void* x, void* y, size_t count, const float* parameters);
  static void hard_sigmoid(const void* x, void* y, size_t count, const float* parameters);  // [alpha, beta]
  static void hard_swish(const void* x, void* y, size_t count, const float* parameters);

  // UnaryRows between f16 and f32.
  static void from_f16(const void* x, void* y, size_t count, const float* parameters);
  static void to_f16(const void* x, void* y, size_t count, const float* parameters);

  // BinaryRows over f32.
  static void add(const void* a, size_t a_step, const void* b, size_t b_step, void* y, size_t count);
  static void subtract(const void* a, size_t a_step, const void* b, size_t b_step, void* y, size_t count);
  static void multiply(const void* a, size_t a_step, const void* b, size_t b_step, void* y, size_t count);
  static void divide(const void* a, size_t a_step, const void* b, size_t b_step, void* y, size_t count);
  // Takes `a` where either is NaN.
  static void larger(const void* a, size_t a_step, const void* b, size_t b_step, void* y, size_t count);
};

}  // namespace whittle
