// The activations that are simple enough, or rare enough, to do without a kernel for each instruction set.
#include <cmath>

#include "kernels/simd/rows.hpp"
#include "ops/shared/formula.hpp"
#include "ops/shared/quad.hpp"
#include "ops/shared/reals.hpp"

#include CC_DOMAIN(ops_rectifiers)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_rectifiers);
namespace {

// The f32 loop selects with vector masks, because a branch on an activation's sign is mispredicted half of
// the time.
template <class T>
void leak_row(const void* input, size_t x_step, const void* slopes, size_t slope_step, void* output,
              size_t count) {
  const T* x = static_cast<const T*>(input);
  const T* slope = static_cast<const T*>(slopes);
  T* y = static_cast<T*>(output);
  size_t i = 0;
  if constexpr (std::is_same_v<T, float>) {
    const Quad first_slope = *slope + Quad{};
    for (; x_step == 1 && i + kQuadLanes <= count; i += kQuadLanes) {
      const Quad values = load_quad(x + i);
      store_quad(y + i,
                 values < 0 ? values * (slope_step == 1 ? load_quad(slope + i) : first_slope) : values);
    }
  }
  for (; i < count; ++i) {
    const T value = x[i * x_step];
    y[i] = value < T{} ? static_cast<T>(static_cast<Wrapping<T>>(value) * slope[i * slope_step]) : value;
  }
}

Status bind_prelu(Setup& op, BinaryRow row) {
  // Before opset 7, a list of slopes has one for each channel.
  const bool by_channel = op.opset() < 7;
  return op.bind([=](Call& call) -> Status {
    const Tensor& x = call.in(0);
    Shape shape = call.in(1).shape();
    if (by_channel && shape.rank() == 1 && x.rank() > 1 && shape[0] == x.dim(1)) {
      while (shape.rank() < x.rank() - 1) shape.push(1);
    }
    // As in onnxruntime, the input may also be broadcast to the shape of the slopes.
    Shape both;
    TRY(broadcast(x.shape(), shape, both));
    TRY(call.allocate(0, both));
    map_binary(call.workers(), row, x, Tensor(x.type(), shape, call.in(1).data()), call.out());
    return {};
  });
}

// gamma * (x < 0 ? alpha * (exp(x) - 1) : x), for the parameters [alpha, gamma].
template <class Kernels>
void simd_elu_row(const void* input, void* output, size_t count, const float* parameters) {
  constexpr size_t kBlock = 256;
  const float alpha = parameters[0];
  const float gamma = parameters[1];
  float values[kBlock] = {};
  float results[kBlock];
  for (size_t at = 0; at < count; at += kBlock) {
    const size_t length = min(count - at, kBlock);
    copy_bytes(values, static_cast<const float*>(input) + at, length * sizeof(float));
    Kernels::exp(values, results, round_up(length, kQuadLanes), nullptr);
    for (size_t i = 0; i < length; i += kQuadLanes) {
      const Quad x = load_quad(values + i);
      store_quad(results + i, gamma * (x < 0 ? alpha * (load_quad(results + i) - 1) : x));
    }
    copy_bytes(static_cast<float*>(output) + at, results, length * sizeof(float));
  }
}

template <class Operator>
Status define_elu(Operator& op, float alpha, float gamma) {
  return op.dispatch(kFloats, [&]<class T>() {
    if constexpr (std::is_same_v<T, float>) {
      return bind_unary(
          op, pick_simd<RowKernels>(op.isa(), []<class Kernels>(Kernels) { return &simd_elu_row<Kernels>; }),
          alpha, gamma);
    } else {
      return bind_unary(
          op, unary_row<T>([](T x, float a, float g) { return g * (x < 0 ? a * std::expm1(x) : x); }), alpha,
          gamma);
    }
  });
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
  return op.dispatch(kFloats, [&]<class T>() {
    const UnaryRow row = [](const void* x, void* y, size_t count, const float* parameters) {
      const T slope = parameters[0];
      leak_row<T>(x, 1, &slope, 0, y, count);
    };
    return bind_unary(op, row, op.node().get_float("alpha", 0.01F));
  });
}

WHITTLE_OPERATOR(onnx, PRelu, 1, "~TT:T", kElementwise) {
  return op.dispatch(kFloats + kWideIntegers, [&]<class T>() { return bind_prelu(op, leak_row<T>); });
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
  return bind_unary_formula(op, kFloats,
                            [](auto x) { return max(x, 0) + std::log1p(std::exp(-std::fabs(x))); });
}

WHITTLE_OPERATOR(onnx, Softsign, 1, "~T:T", kElementwise) {
  return bind_unary_formula(op, kFloats, [](auto x) { return x / (1 + std::fabs(x)); });
}

WHITTLE_OPERATOR(onnx, Mish, 18, "~T:T", kElementwise) {
  return bind_unary_formula(op, kFloats, [](auto x) { return mish(x); });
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
