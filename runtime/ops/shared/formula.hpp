// Elementwise operators that are one expression, written once for a list of types.
#pragma once

#include "kernels/simd/rows.hpp"
#include "ops/framework/operator.hpp"
#include "ops/shared/elementwise.hpp"

namespace whittle {

// `formula` is a generic lambda of (x) or (x, alpha, beta). The result has the input's type.
template <class Operator, class TypeList, class Formula>
Status bind_unary_formula(Operator& op, TypeList types, Formula formula, float alpha = 0, float beta = 0) {
  return op.dispatch(types, [&]<class T>() { return bind_unary(op, unary_row<T>(formula), alpha, beta); });
}

// `formula` is a generic lambda of (a, b). The result has the inputs' type, unless `Result` names another.
template <class Result = void, class Operator, class TypeList, class Formula>
Status bind_binary_formula(Operator& op, TypeList types, Formula formula) {
  return op.dispatch(types, [&]<class T>() {
    return bind_binary(op, binary_row<T, T, std::conditional_t<std::is_void_v<Result>, T, Result>>(formula));
  });
}

// Like those two, where f32 has a row in RowKernels instead. `pick` comes from WHITTLE_ROW_OF, so that the
// row is linked only if the gate of f32 is kept.
template <class Operator, class TypeList, class Pick, class Formula>
Status bind_unary_rows(Operator& op, TypeList types, Pick pick, Formula formula, float alpha = 0,
                       float beta = 0) {
  return op.dispatch(types, [&]<class T>() {
    if constexpr (std::is_same_v<T, float>) {
      return bind_unary(op, pick_simd<RowKernels>(op.isa(), pick), alpha, beta);
    } else {
      return bind_unary(op, unary_row<T>(formula), alpha, beta);
    }
  });
}

template <class Result = void, class Operator, class TypeList, class Pick, class Formula>
Status bind_binary_rows(Operator& op, TypeList types, Pick pick, Formula formula,
                        Status (*bind)(Setup&, BinaryRow) = bind_binary) {
  return op.dispatch(types, [&]<class T>() {
    if constexpr (std::is_same_v<T, float>) {
      return bind(op, pick_simd<RowKernels>(op.isa(), pick));
    } else {
      return bind(op, binary_row<T, T, std::conditional_t<std::is_void_v<Result>, T, Result>>(formula));
    }
  });
}

}  // namespace whittle

#define WHITTLE_ROW_OF(kernel) [](auto family) { return &decltype(family)::kernel; }
