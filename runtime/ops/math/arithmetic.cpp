// The four arithmetic operations, and sums of any number of tensors. Integers wrap around.
#include "kernels/simd/rows.hpp"
#include "ops/framework/operator.hpp"
#include "ops/shared/elementwise.hpp"

#include CC_DOMAIN(ops_arithmetic)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_arithmetic);
namespace {

template <class T>
BinaryRow add_row([[maybe_unused]] Isa isa) {
  if constexpr (std::is_same_v<T, float>) {
    return WHITTLE_SIMD(isa, RowKernels, add);
  } else {
    return binary_row<T>([](Wrapping<T> a, Wrapping<T> b) { return a + b; });
  }
}

// Integer division truncates and never traps: the lowest value divided by -1 wraps around, and a zero
// divisor, which is rejected earlier anyway, gives 0.
template <class T>
T divide(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    if (b == 0) return 0;
    if (std::is_signed_v<T> && b == static_cast<T>(-1))
      return static_cast<T>(0 - static_cast<Wrapping<T>>(a));
  }
  return static_cast<T>(a / b);
}

}  // namespace

WHITTLE_OPERATOR(onnx, Add, 1, "~TT:T", kElementwise) {
  return op.dispatch(kNumbers, [&]<class T>() { return bind_binary(op, add_row<T>(op.isa())); });
}

WHITTLE_OPERATOR(onnx, Sub, 1, "~TT:T", kElementwise) {
  return op.dispatch(kNumbers, [&]<class T>() {
    if constexpr (std::is_same_v<T, float>) {
      return bind_binary(op, WHITTLE_SIMD(op.isa(), RowKernels, subtract));
    } else {
      return bind_binary(op, binary_row<T>([](Wrapping<T> a, Wrapping<T> b) { return a - b; }));
    }
  });
}

WHITTLE_OPERATOR(onnx, Mul, 1, "~TT:T", kElementwise) {
  return op.dispatch(kNumbers, [&]<class T>() {
    if constexpr (std::is_same_v<T, float>) {
      return bind_binary(op, WHITTLE_SIMD(op.isa(), RowKernels, multiply));
    } else {
      return bind_binary(op, binary_row<T>([](Wrapping<T> a, Wrapping<T> b) { return a * b; }));
    }
  });
}

WHITTLE_OPERATOR(onnx, Div, 1, "~TT:T", kElementwise) {
  return op.dispatch(kNumbers, [&]<class T>() {
    if constexpr (std::is_same_v<T, float>) {
      return bind_binary(op, WHITTLE_SIMD(op.isa(), RowKernels, divide));
    } else {
      const auto bind = std::is_integral_v<T> ? bind_integer_division : bind_binary;
      return bind(op, binary_row<T>([](T a, T b) { return divide(a, b); }));
    }
  });
}

WHITTLE_OPERATOR(onnx, Sum, 1, "~T*:T", kElementwise) {
  return op.dispatch(kFloats, [&]<class T>() { return bind_variadic(op, add_row<T>(op.isa())); });
}

WHITTLE_COMPOSITE(onnx, Mean, 1, "~T*:T", "Div Sum") {
  Value* sum = op.emit("Sum", op.node().inputs);
  return op.result(0,
                   op.emit("Div", {sum, op.make_scalar(op.type(), static_cast<double>(op.input_count()))}));
}

}  // namespace whittle
