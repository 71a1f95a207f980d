// Comparisons, and the tests for NaN and infinity.
#include "ops/shared/formula.hpp"

#include CC_DOMAIN(ops_comparisons)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_comparisons);
namespace {

bool is_float8(DType type) { return type >= DType::f8e4m3fn && type <= DType::f8e5m2fnuz; }

}  // namespace

WHITTLE_OPERATOR(onnx, Equal, 1, "~TT:b", kElementwise) {
  return bind_binary_rows<bool>(op, kNumbers + Types<bool, StringRef>{}, WHITTLE_ROW_OF(equal),
                                [](auto a, auto b) { return a == b; });
}

WHITTLE_OPERATOR(onnx, Less, 1, "~TT:b", kElementwise) {
  return bind_binary_rows<bool>(op, kNumbers, WHITTLE_ROW_OF(less), [](auto a, auto b) { return a < b; });
}

WHITTLE_OPERATOR(onnx, LessOrEqual, 12, "~TT:b", kElementwise) {
  return bind_binary_rows<bool>(op, kNumbers, WHITTLE_ROW_OF(less_or_equal),
                                [](auto a, auto b) { return a <= b; });
}

WHITTLE_OPERATOR(onnx, Greater, 1, "~TT:b", kElementwise) {
  return bind_binary_rows<bool>(op, kNumbers, WHITTLE_ROW_OF(greater), [](auto a, auto b) { return a > b; });
}

WHITTLE_OPERATOR(onnx, GreaterOrEqual, 12, "~TT:b", kElementwise) {
  return bind_binary_rows<bool>(op, kNumbers, WHITTLE_ROW_OF(greater_or_equal),
                                [](auto a, auto b) { return a >= b; });
}

WHITTLE_LOWERING(onnx, IsNaN) {
  if (!is_float8(op.type())) return {};
  return op.result(0, op.emit("IsNaN", {op.cast(op.input(0), DType::f32)}));
}

WHITTLE_OPERATOR(onnx, IsNaN, 9, "~T:b", kElementwise, "Cast") {
  return op.dispatch(kFloats, [&]<class T>() {
    return bind_unary(op, unary_row<T, bool>([](T x) { return __builtin_isnan(x); }));
  });
}

WHITTLE_LOWERING(onnx, IsInf) {
  if (!is_float8(op.type())) return {};
  return op.result(0, op.emit("IsInf", {op.cast(op.input(0), DType::f32)},
                              {{"detect_negative", op.node().get_int("detect_negative", 1)},
                               {"detect_positive", op.node().get_int("detect_positive", 1)}}));
}

WHITTLE_OPERATOR(onnx, IsInf, 10, "~T:b", kElementwise, "Cast") {
  const bool negative = op.flag("detect_negative", true);
  const bool positive = op.flag("detect_positive", true);
  // An infinity that is not sought is replaced with NaN, which equals nothing.
  constexpr float kNothing = __builtin_nanf("");
  return op.dispatch(kFloats, [&]<class T>() {
    return bind_unary(op,
                      unary_row<T, bool>([](T x, float low, float high) { return x == low || x == high; }),
                      negative ? -kInfinity : kNothing, positive ? kInfinity : kNothing);
  });
}

}  // namespace whittle
