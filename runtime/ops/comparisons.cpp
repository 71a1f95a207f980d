// Comparisons, and the tests for NaN and infinity.
#include "ops/shared/formula.hpp"

#include CC_DOMAIN(ops_comparisons)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_comparisons);
namespace {

bool is_float8(DType type) { return type >= DType::f8e4m3fn && type <= DType::f8e5m2fnuz; }

}  // namespace

WHITTLE_OPERATOR(Equal, 1, "~TT:b") {
  return bind_binary_formula<bool>(op, kNumbers + Types<bool, StringRef>{},
                                   [](auto a, auto b) { return a == b; });
}

WHITTLE_OPERATOR(Less, 1, "~TT:b") {
  return bind_binary_formula<bool>(op, kNumbers, [](auto a, auto b) { return a < b; });
}

WHITTLE_OPERATOR(LessOrEqual, 12, "~TT:b") {
  return bind_binary_formula<bool>(op, kNumbers, [](auto a, auto b) { return a <= b; });
}

WHITTLE_OPERATOR(Greater, 1, "~TT:b") {
  return bind_binary_formula<bool>(op, kNumbers, [](auto a, auto b) { return a > b; });
}

WHITTLE_OPERATOR(GreaterOrEqual, 12, "~TT:b") {
  return bind_binary_formula<bool>(op, kNumbers, [](auto a, auto b) { return a >= b; });
}

WHITTLE_OPERATOR(IsNaN, 9, "~!T:b") {
  if (is_float8(op.type())) return op.result(0, op.emit("IsNaN", {op.cast(op.input(0), DType::f32)}));
  if (op.can_wait()) return {};
  return op.dispatch(kFloats, [&]<class T>() {
    return bind_unary(op, unary_row<T, bool>([](T x) { return __builtin_isnan(x); }));
  });
}

WHITTLE_OPERATOR(IsInf, 10, "~!T:b") {
  const bool negative = op.flag("detect_negative", true);
  const bool positive = op.flag("detect_positive", true);
  if (is_float8(op.type())) {
    return op.result(0,
                     op.emit("IsInf", {op.cast(op.input(0), DType::f32)},
                             {{"detect_negative", negative ? 1 : 0}, {"detect_positive", positive ? 1 : 0}}));
  }
  // An infinity that is not sought is replaced with NaN, which equals nothing.
  constexpr float kNothing = __builtin_nanf("");
  return op.dispatch(kFloats, [&]<class T>() {
    return bind_unary(op,
                      unary_row<T, bool>([](T x, float low, float high) { return x == low || x == high; }),
                      negative ? -kInfinity : kNothing, positive ? kInfinity : kNothing);
  });
}

}  // namespace whittle
