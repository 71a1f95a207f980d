// The rectifiers other than Relu, and their smooth relatives.
#include <cmath>

#include "ops/shared/formula.hpp"
#include "ops/shared/reals.hpp"

#include CC_DOMAIN(ops_rectifiers)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_rectifiers);
namespace {

template <class T>
T leak(T x, T slope) {
  return x < T{} ? static_cast<T>(static_cast<Wrapping<T>>(x) * slope) : x;
}

// As in onnxruntime, the input may also be broadcast to the shape of the slopes.
Status bind_prelu(Setup& op, BinaryRow row) {
  if (op.opset() >= 7) return bind_binary(op, row);
  // Before opset 7, a list of slopes has one for each channel.
  return op.bind([row](Call& call) -> Status {
    const Tensor& x = call.in(0);
    Shape shape = call.in(1).shape();
    if (shape.rank() == 1 && x.rank() > 1 && shape[0] == x.dim(1)) {
      while (shape.rank() < x.rank() - 1) shape.push(1);
    }
    Shape both;
    TRY(broadcast(x.shape(), shape, both));
    TRY(call.allocate(0, both));
    map_binary(call.workers(), row, x, Tensor(x.type(), shape, call.in(1).data()), call.out());
    return {};
  });
}

template <class Operator>
Status define_elu(Operator& op, float alpha, float gamma) {
  const auto elu = [](auto x, float a, float g) { return g * (x < 0 ? a * std::expm1(x) : x); };
  return bind_unary_rows(op, kFloats, WHITTLE_ROW_OF(elu), elu, alpha, gamma);
}

// With e = exp(x), tanh(log(1 + e)) is n / (n + 2) for n = e * (e + 2).
template <class T>
T mish(T x) {
  // Above this the quotient rounds to 1, and for somewhat larger x, n would overflow.
  constexpr T kSaturated = 20;
  if (x > kSaturated) return x;
  const T e = std::exp(x);
  const T n = e * (e + 2);
  return x * (n / (n + 2));
}

}  // namespace

WHITTLE_OPERATOR(onnx, LeakyRelu, 1, "~T:T", kElementwise) {
  const auto leaky = []<class T>(T x, float slope, float /*unused*/) { return leak<T>(x, slope); };
  return bind_unary_rows(op, kFloats, WHITTLE_ROW_OF(leaky_relu), leaky, op.node().get_float("alpha", 0.01F));
}

WHITTLE_OPERATOR(onnx, PRelu, 1, "~TT:T", kElementwise) {
  return bind_binary_rows(
      op, kFloats + kWideIntegers, WHITTLE_ROW_OF(leak), [](auto x, auto slope) { return leak(x, slope); },
      bind_prelu);
}

WHITTLE_OPERATOR(onnx, Elu, 1, "~T:T", kElementwise) {
  return define_elu(op, op.node().get_float("alpha", 1), 1);
}

WHITTLE_OPERATOR(onnx, Selu, 1, "~T:T", kElementwise) {
  const bool four_decimals = op.opset() < 6;
  return define_elu(op, op.node().get_float("alpha", four_decimals ? 1.6732F : 1.67326319F),
                    op.node().get_float("gamma", four_decimals ? 1.0507F : 1.05070102F));
}

WHITTLE_OPERATOR(onnx, Celu, 12, "~T:T", kElementwise) {
  const auto celu = [](auto x, float alpha, float /*unused*/) {
    return x < 0 ? alpha * std::expm1(x / alpha) : x;
  };
  return bind_unary_formula(op, kFloats, celu, op.node().get_float("alpha", 1));
}

WHITTLE_OPERATOR(onnx, ThresholdedRelu, 1, "~T:T", kElementwise) {
  const auto threshold = [](auto x, float alpha, float /*unused*/) { return x > alpha ? x : 0; };
  return bind_unary_formula(op, kFloats, threshold, op.node().get_float("alpha", 1));
}

WHITTLE_OPERATOR(onnx, Softplus, 1, "~T:T", kElementwise) {
  return bind_unary_rows(op, kFloats, WHITTLE_ROW_OF(softplus),
                         [](auto x) { return max(x, 0) + std::log1p(std::exp(-std::fabs(x))); });
}

WHITTLE_OPERATOR(onnx, Softsign, 1, "~T:T", kElementwise) {
  return bind_unary_formula(op, kFloats, [](auto x) { return x / (1 + std::fabs(x)); });
}

WHITTLE_OPERATOR(onnx, Mish, 18, "~T:T", kElementwise) {
  return bind_unary_rows(op, kFloats, WHITTLE_ROW_OF(mish), [](auto x) { return mish(x); });
}

WHITTLE_OPERATOR(onnx, Shrink, 9, "~T:T", kElementwise) {
  const auto shrink = []<class T>(T x, float bias, float lambda) {
    const auto real = static_cast<double>(x);
    return from_real<T>(real < -lambda ? real + bias : real > lambda ? real - bias : 0);
  };
  return bind_unary_formula(op, kNumbers, shrink, op.node().get_float("bias", 0),
                            op.node().get_float("lambd", 0.5F));
}

}  // namespace whittle
