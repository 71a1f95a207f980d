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
  static void leaky_relu(const void* x, void* y, size_t count, const float* parameters);  // [slope]
  static void elu(const void* x, void* y, size_t count, const float* parameters);         // [alpha, gamma]
  static void softplus(const void* x, void* y, size_t count, const float* parameters);
  static void mish(const void* x, void* y, size_t count, const float* parameters);
  static void absolute(const void* x, void* y, size_t count, const float* parameters);
  static void negate(const void* x, void* y, size_t count, const float* parameters);
  static void reciprocal(const void* x, void* y, size_t count, const float* parameters);
  static void root(const void* x, void* y, size_t count, const float* parameters);
  static void log(const void* x, void* y, size_t count, const float* parameters);
  static void floor(const void* x, void* y, size_t count, const float* parameters);
  static void ceil(const void* x, void* y, size_t count, const float* parameters);
  static void round(const void* x, void* y, size_t count, const float* parameters);
  static void sin(const void* x, void* y, size_t count, const float* parameters);
  static void cos(const void* x, void* y, size_t count, const float* parameters);

  // UnaryRows between f16 and f32.
  static void from_f16(const void* x, void* y, size_t count, const float* parameters);
  static void to_f16(const void* x, void* y, size_t count, const float* parameters);

  // BinaryRows over f32.
  static void add(const void* a, size_t a_step, const void* b, size_t b_step, void* y, size_t count);
  static void subtract(const void* a, size_t a_step, const void* b, size_t b_step, void* y, size_t count);
  static void multiply(const void* a, size_t a_step, const void* b, size_t b_step, void* y, size_t count);
  static void divide(const void* a, size_t a_step, const void* b, size_t b_step, void* y, size_t count);
  static void power(const void* a, size_t a_step, const void* b, size_t b_step, void* y, size_t count);
  // `b` has the slopes.
  static void leak(const void* a, size_t a_step, const void* b, size_t b_step, void* y, size_t count);
  // These give NaN where either is NaN.
  static void greatest(const void* a, size_t a_step, const void* b, size_t b_step, void* y, size_t count);
  static void least(const void* a, size_t a_step, const void* b, size_t b_step, void* y, size_t count);

  // BinaryRows from f32 to bool.
  static void equal(const void* a, size_t a_step, const void* b, size_t b_step, void* y, size_t count);
  static void less(const void* a, size_t a_step, const void* b, size_t b_step, void* y, size_t count);
  static void less_or_equal(const void* a, size_t a_step, const void* b, size_t b_step, void* y,
                            size_t count);
  static void greater(const void* a, size_t a_step, const void* b, size_t b_step, void* y, size_t count);
  static void greater_or_equal(const void* a, size_t a_step, const void* b, size_t b_step, void* y,
                               size_t count);

  // A SelectRow.
  static void select(const void* condition, size_t condition_step, const void* a, size_t a_step,
                     const void* b, size_t b_step, void* y, size_t count);
};

}  // namespace whittle
