// Elementwise operators that are one expression, written once for a list of types.
#pragma once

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

}  // namespace whittle
