// Trigonometric and hyperbolic functions, mostly from the C library. Tanh is among the activations.
#include <cmath>

#include "ops/shared/formula.hpp"

#include CC_DOMAIN(ops_trigonometry)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_trigonometry);

WHITTLE_OPERATOR(onnx, Sin, 7, "~T:T", kElementwise) {
  return bind_unary_rows(op, kFloats, WHITTLE_ROW_OF(sin), [](auto x) { return std::sin(x); });
}

WHITTLE_OPERATOR(onnx, Cos, 7, "~T:T", kElementwise) {
  return bind_unary_rows(op, kFloats, WHITTLE_ROW_OF(cos), [](auto x) { return std::cos(x); });
}

WHITTLE_OPERATOR(onnx, Tan, 7, "~T:T", kElementwise) {
  return bind_unary_formula(op, kFloats, [](auto x) { return std::tan(x); });
}

WHITTLE_OPERATOR(onnx, Asin, 7, "~T:T", kElementwise) {
  return bind_unary_formula(op, kFloats, [](auto x) { return std::asin(x); });
}

WHITTLE_OPERATOR(onnx, Acos, 7, "~T:T", kElementwise) {
  return bind_unary_formula(op, kFloats, [](auto x) { return std::acos(x); });
}

WHITTLE_OPERATOR(onnx, Atan, 7, "~T:T", kElementwise) {
  return bind_unary_formula(op, kFloats, [](auto x) { return std::atan(x); });
}

WHITTLE_OPERATOR(onnx, Sinh, 9, "~T:T", kElementwise) {
  return bind_unary_formula(op, kFloats, [](auto x) { return std::sinh(x); });
}

WHITTLE_OPERATOR(onnx, Cosh, 9, "~T:T", kElementwise) {
  return bind_unary_formula(op, kFloats, [](auto x) { return std::cosh(x); });
}

WHITTLE_OPERATOR(onnx, Asinh, 9, "~T:T", kElementwise) {
  return bind_unary_formula(op, kFloats, [](auto x) { return std::asinh(x); });
}

WHITTLE_OPERATOR(onnx, Acosh, 9, "~T:T", kElementwise) {
  return bind_unary_formula(op, kFloats, [](auto x) { return std::acosh(x); });
}

WHITTLE_OPERATOR(onnx, Atanh, 9, "~T:T", kElementwise) {
  return bind_unary_formula(op, kFloats, [](auto x) { return std::atanh(x); });
}

}  // namespace whittle
