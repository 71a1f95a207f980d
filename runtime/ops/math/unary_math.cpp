// Signs, roots, logarithms and rounding. Integers wrap around.
#include <cmath>

#include "ops/shared/formula.hpp"

#include CC_DOMAIN(ops_unary_math)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_unary_math);

WHITTLE_OPERATOR(onnx, Abs, 1, "~T:T", kElementwise) {
  return bind_unary_rows(op, kNumbers, WHITTLE_ROW_OF(absolute), []<class T>(T x) {
    if constexpr (std::is_floating_point_v<T>) {
      return std::fabs(x);
    } else {
      return x > 0 ? static_cast<Wrapping<T>>(x) : -static_cast<Wrapping<T>>(x);
    }
  });
}

WHITTLE_OPERATOR(onnx, Neg, 1, "~T:T", kElementwise) {
  return bind_unary_rows(op, kFloats + kSigned, WHITTLE_ROW_OF(negate),
                         []<class T>(T x) { return -static_cast<Wrapping<T>>(x); });
}

// Zero and NaN are their own signs.
WHITTLE_OPERATOR(onnx, Sign, 9, "~T:T", kElementwise) {
  return bind_unary_formula(op, kNumbers, []<class T>(T x) {
    return x > 0 ? T{1} : x < T{} ? static_cast<T>(-1) : x;
  });
}

WHITTLE_OPERATOR(onnx, Reciprocal, 1, "~T:T", kElementwise) {
  return bind_unary_rows(op, kFloats, WHITTLE_ROW_OF(reciprocal), [](auto x) { return 1 / x; });
}

WHITTLE_OPERATOR(onnx, Sqrt, 1, "~T:T", kElementwise) {
  return bind_unary_rows(op, kFloats, WHITTLE_ROW_OF(root), [](auto x) { return std::sqrt(x); });
}

WHITTLE_OPERATOR(onnx, Log, 1, "~T:T", kElementwise) {
  return bind_unary_rows(op, kFloats, WHITTLE_ROW_OF(log), [](auto x) { return std::log(x); });
}

WHITTLE_OPERATOR(onnx, Ceil, 1, "~T:T", kElementwise) {
  return bind_unary_rows(op, kFloats, WHITTLE_ROW_OF(ceil), [](auto x) { return std::ceil(x); });
}

WHITTLE_OPERATOR(onnx, Floor, 1, "~T:T", kElementwise) {
  return bind_unary_rows(op, kFloats, WHITTLE_ROW_OF(floor), [](auto x) { return std::floor(x); });
}

// Halves go to the even neighbour.
WHITTLE_OPERATOR(onnx, Round, 11, "~T:T", kElementwise) {
  return bind_unary_rows(op, kFloats, WHITTLE_ROW_OF(round), [](auto x) { return std::rint(x); });
}

}  // namespace whittle
