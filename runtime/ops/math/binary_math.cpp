// Powers, remainders, and the least or greatest of any number of tensors. Integers wrap around.
#include <cmath>

#include "graph/features.hpp"
#include "ops/shared/formula.hpp"
#include "ops/shared/reals.hpp"

#include CC_DOMAIN(ops_binary_math)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_binary_math);
namespace {

// With a negative exponent the result is truncated, so it is 0 unless the base is 1 or -1.
template <class T>
T whole_power(T base, T exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  Wrapping<T> result = 1;
  Wrapping<T> square = base;
  for (Wrapping<T> bits = exponent; bits != 0; bits >>= 1, square *= square) {
    if ((bits & 1) != 0) result *= square;
  }
  return static_cast<T>(result);
}

// Exponents 2 and 3 avoid pow(), since exported normalizations square and the tanh form of Gelu cubes.
[[maybe_unused]] double real_power(double base, double exponent) {
  return exponent == 2 ? base * base : exponent == 3 ? base * base * base : std::pow(base, exponent);
}

bool is_integer(DType type) {
  return (type >= DType::u8 && type <= DType::i64) || type == DType::u32 || type == DType::u64;
}

// Casts both operands to a type that holds them, so there is no kernel for each pair of types.
Status expand_mixed_power(Setup& op) {
  const DType base = op.type(0);
  const DType exponent = op.type(1);
  REQUIRE(is_real(base) || base == DType::i32 || base == DType::i64, "the base cannot be %s", name_of(base));
  REQUIRE(is_real(exponent) || is_integer(exponent), "the exponent cannot be %s", name_of(exponent));
  DType common = is_integer(base) && is_integer(exponent) ? DType::i64 : DType::f64;

  constexpr int64_t kExactInF32 = 1 << 24;
  const Tensor* known = op.constant(1);
  if (base == DType::f32 && (exponent == DType::i32 || exponent == DType::i64) && known != nullptr &&
      known->count() == 1 && known->index(0) > -kExactInF32 && known->index(0) < kExactInF32) {
    common = DType::f32;
  }
  return op.result(
      0, op.cast(op.emit("Pow", {op.cast(op.input(0), common), op.cast(op.input(1), common)}), base));
}

// The result has the sign of the dividend. Integer divisors of 0 and -1, which can trap on x86, give 0.
template <class T>
T truncated_remainder(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::fmod(a, b);
  } else {
    return b == 0 || (std::is_signed_v<T> && b == static_cast<T>(-1)) ? 0 : a % b;
  }
}

// Has the sign of the divisor.
template <class T>
T floored_remainder(T a, T b) {
  const T rest = truncated_remainder(a, b);
  return rest != 0 && (rest < T{}) != (b < T{}) ? rest + b : rest;
}

}  // namespace

WHITTLE_LOWERING(onnx, Pow) {
  if (op.type(0) == op.type(1)) return {};
  if (WHITTLE_FEATURE(op.model(), "mixed_powers", op.node().label())) return expand_mixed_power(op);
  op.node().refused = true;
  return {};
}

WHITTLE_OPERATOR(onnx, Pow, 1, "~TU:T", kElementwise, "Cast") {
  return bind_binary_rows(op, kFloats + Types<int32_t, int64_t>{}, WHITTLE_ROW_OF(power),
                          []<class T>(T a, T b) {
                            if constexpr (std::is_floating_point_v<T>) {
                              return real_power(a, b);
                            } else {
                              return whole_power(a, b);
                            }
                          });
}

WHITTLE_OPERATOR(onnx, Mod, 10, "~TT:T", kElementwise) {
  const bool truncated = op.flag("fmod");
  REQUIRE(truncated || !is_real(op.type()), "attribute 'fmod' must be 1 for floating-point inputs");
  return op.dispatch(kNumbers, [&]<class T>() {
    const BinaryRow row = binary_row<T>([](T a, T b) { return truncated_remainder(a, b); });
    if constexpr (std::is_floating_point_v<T>) {
      return bind_binary(op, row);
    } else {
      return bind_integer_division(
          op, truncated ? row : binary_row<T>([](T a, T b) { return floored_remainder(a, b); }));
    }
  });
}

WHITTLE_OPERATOR(onnx, Min, 1, "~T*:T", kElementwise) {
  const auto least = [](auto a, auto b) { return std::isnan(b) ? b : min(a, b); };
  return bind_binary_rows(op, kNumbers, WHITTLE_ROW_OF(least), least, bind_variadic);
}

WHITTLE_OPERATOR(onnx, Max, 1, "~T*:T", kElementwise) {
  const auto greatest = [](auto a, auto b) { return std::isnan(b) ? b : max(a, b); };
  return bind_binary_rows(op, kNumbers, WHITTLE_ROW_OF(greatest), greatest, bind_variadic);
}

}  // namespace whittle
