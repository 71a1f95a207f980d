// The activations that have SIMD rows in f32. A convolution or a product can apply them to its own output.
#include <cmath>
#include <limits>

#include "graph/features.hpp"
#include "kernels/convert.hpp"
#include "kernels/simd/rows.hpp"
#include "ops/framework/operator.hpp"
#include "ops/shared/elementwise.hpp"

#include CC_DOMAIN(ops_activations)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_activations);
namespace {

// The SIMD row for f32; for other types, the expression of the element `x` and the attributes.
#define WHITTLE_ROW(T, simd_row, expression)                                                            \
  [&]() -> UnaryRow {                                                                                   \
    if constexpr (std::is_same_v<T, float>) {                                                           \
      return WHITTLE_SIMD(op.isa(), RowKernels, simd_row);                                              \
    } else {                                                                                            \
      return unary_row<T>(                                                                              \
          [](T x, [[maybe_unused]] double alpha, [[maybe_unused]] double beta) { return expression; }); \
    }                                                                                                   \
  }()

[[maybe_unused]] double logistic(double x) { return 1 / (1 + std::exp(-x)); }
[[maybe_unused]] double ramp(double x) { return clamp(x, 0, 1); }

// The default for a missing upper bound of Clip.
template <class T>
T default_upper_bound(int opset) {
  if constexpr (std::is_floating_point_v<T>) {
    if (opset < 11) return opset < 6 ? kInfinity : std::numeric_limits<float>::max();
  }
  return std::numeric_limits<T>::max();
}

// Clip for types other than f32, and for bounds that are only known at run time.
template <class T>
Status clip(Call& call) {
  T bounds[] = {std::numeric_limits<T>::lowest(), default_upper_bound<T>(call.node().opset)};
  if constexpr (std::is_floating_point_v<T>) bounds[0] = -bounds[1];
  for (size_t side = 0; side < 2; ++side) {
    const Tensor& bound = call.in(side + 1);
    REQUIRE(!bound.present() || bound.count() == 1, "min and max must have one element");
    // Before opset 11 the bounds were f32 attributes, whatever the input's type.
    if (!bound.present()) continue;
    if (bound.type() != DType::f32) {
      bounds[side] = *bound.data<T>();
    } else if constexpr (std::is_integral_v<T>) {
      bounds[side] = truncate<T>(*bound.data<float>());
    } else {
      bounds[side] = *bound.data<float>();
    }
  }
  const Tensor& x = call.in(0);
  TRY(call.allocate(0, x.shape()));
  T* y = call.out().data<T>();
  for (const T element : Span(x.data<T>(), x.count())) *y++ = clamp(element, bounds[0], bounds[1]);
  return {};
}

}  // namespace

WHITTLE_OPERATOR(onnx, Relu, 1, "~T:T", kElementwise) {
  return op.dispatch(kFloats + kSigned, [&]<class T>() {
    return bind_unary(op, WHITTLE_ROW(T, clamp, max(x, 0)), 0, kInfinity);
  });
}

WHITTLE_OPERATOR(onnx, Clip, 1, "~T|TT:T", kKeepsLayout) {
  if (op.opset() < 11) {
    op.attribute_to_input("min", 1);
    op.attribute_to_input("max", 2);
  }
  return op.dispatch(kNumbers, [&]<class T>() {
    if constexpr (std::is_same_v<T, float>) {
      float high = default_upper_bound<float>(op.opset());
      float low = -high;
      if (op.node().constant_float(1, low) && op.node().constant_float(2, high)) {
        return bind_unary(op, WHITTLE_SIMD(op.isa(), RowKernels, clamp), low, high);
      }
    }
    return op.bind([](Call& call) { return clip<T>(call); });
  });
}

WHITTLE_OPERATOR(onnx, Exp, 1, "~T:T", kElementwise) {
  return op.dispatch(kFloats, [&]<class T>() { return bind_unary(op, WHITTLE_ROW(T, exp, std::exp(x))); });
}

// Integers were allowed before opset 13.
WHITTLE_OPERATOR(onnx, Erf, 9, "~T:T", kElementwise) {
  return op.dispatch(kNumbers, [&]<class T>() { return bind_unary(op, WHITTLE_ROW(T, erf, std::erf(x))); });
}

WHITTLE_OPERATOR(onnx, Tanh, 1, "~T:T", kElementwise) {
  return op.dispatch(kFloats, [&]<class T>() { return bind_unary(op, WHITTLE_ROW(T, tanh, std::tanh(x))); });
}

WHITTLE_OPERATOR(onnx, Sigmoid, 1, "~T:T", kElementwise) {
  return op.dispatch(kFloats,
                     [&]<class T>() { return bind_unary(op, WHITTLE_ROW(T, sigmoid, logistic(x))); });
}

WHITTLE_OPERATOR(onnx, Swish, 24, "~T:T", kElementwise) {
  return op.dispatch(kFloats, [&]<class T>() {
    return bind_unary(op, WHITTLE_ROW(T, swish, x * logistic(alpha * x)), op.node().get_float("alpha", 1));
  });
}

WHITTLE_OPERATOR(onnx, HardSigmoid, 1, "~T:T", kElementwise) {
  return op.dispatch(kFloats, [&]<class T>() {
    return bind_unary(op, WHITTLE_ROW(T, hard_sigmoid, ramp(alpha * x + beta)),
                      op.node().get_float("alpha", 0.2F), op.node().get_float("beta", 0.5F));
  });
}

WHITTLE_OPERATOR(onnx, HardSwish, 14, "~T:T", kElementwise) {
  return op.dispatch(
      kFloats, [&]<class T>() { return bind_unary(op, WHITTLE_ROW(T, hard_swish, x * ramp(x / 6 + 0.5))); });
}

WHITTLE_OPERATOR(onnx, Gelu, 20, "~T:T", kElementwise) {
  bool approximate = false;
  TRY(op.get_choice("approximate", "none|tanh", approximate));
  approximate = approximate && WHITTLE_FEATURE(op.model(), "tanh_gelu", op.node().label());
  return op.dispatch(kFloats, [&]<class T>() {
    if (!approximate) return bind_unary(op, WHITTLE_ROW(T, gelu, x * std::erfc(-x * M_SQRT1_2) / 2));
    return bind_unary(
        op, WHITTLE_ROW(T, gelu_tanh, x * logistic(M_2_SQRTPI * M_SQRT2 * (x + 0.044715 * x * x * x))));
  });
}

}  // namespace whittle
