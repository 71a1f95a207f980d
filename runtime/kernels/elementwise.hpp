// Elementwise loops. Each operator and type has a function for one row, and all share the loops that call it.
#pragma once

#include "base/tensor.hpp"
#include "kernels/rows.hpp"
#include "kernels/strided.hpp"

namespace whittle {

// `y` has the count of `x`, and may be `x`.
void map_unary(Workers workers, const UnaryKernel& kernel, const Tensor& x, Tensor& y);
// `a` and `b` broadcast to the shape of `y`, which may be either of them.
void map_binary(Workers workers, BinaryRow row, const Tensor& a, const Tensor& b, Tensor& y);

// Makes a row function from a lambda without captures: `Out(In x)` or `Out(In x, float alpha, float beta)`.
template <class In, class Out = In, class Function>
constexpr UnaryRow unary_row(Function /*function*/) {
  return [](const void* x, void* y, size_t count, [[maybe_unused]] const float* parameters) {
    for (size_t i = 0; i < count; ++i) {
      if constexpr (std::is_invocable_v<Function, In>) {
        static_cast<Out*>(y)[i] = static_cast<Out>(Function{}(static_cast<const In*>(x)[i]));
      } else {
        static_cast<Out*>(y)[i] =
            static_cast<Out>(Function{}(static_cast<const In*>(x)[i], parameters[0], parameters[1]));
      }
    }
  };
}

// Makes a row function from a lambda without captures: `Out(A a, B b)`.
template <class A, class B = A, class Out = A, class Function>
constexpr BinaryRow binary_row(Function /*function*/) {
  return [](const void* a, size_t a_step, const void* b, size_t b_step, void* y, size_t count) {
    for (size_t i = 0; i < count; ++i) {
      static_cast<Out*>(y)[i] = static_cast<Out>(
          Function{}(static_cast<const A*>(a)[i * a_step], static_cast<const B*>(b)[i * b_step]));
    }
  };
}

// The type in which T's arithmetic wraps around instead of overflowing.
template <class T>
using Wrapping = std::conditional_t<std::is_floating_point_v<T>, T,
                                    std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>>;

}  // namespace whittle
