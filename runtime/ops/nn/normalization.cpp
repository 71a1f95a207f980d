// Normalizations by a norm: of trailing axes, of any axes, or of neighbouring channels.
#include <cmath>

#include "kernels/elementwise.hpp"
#include "kernels/simd/normalize.hpp"
#include "kernels/simd/rows.hpp"
#include "ops/framework/operator.hpp"
#include "ops/shared/each_row.hpp"
#include "ops/shared/layout.hpp"
#include "ops/shared/leniency.hpp"
#include "ops/shared/reals.hpp"

#include CC_DOMAIN(ops_normalization)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_normalization);
namespace {

template <class T>
struct RmsNorm {
  BinaryRow multiply;
  T (*sum)(const T* x, size_t count);
  int64_t given_axis;
  float epsilon;

  Status operator()(Call& call) const {
    const Tensor& x = call.in(0);
    int axis = 0;
    TRY(resolve_axis(given_axis, x.rank(), axis));
    TRY(check_broadcasts_to(call.in(1).shape(), x.shape()));
    TRY(call.allocate(0, x.shape()));
    if (x.count() == 0) return {};

    const int64_t length = x.shape().count(axis);
    call.workers().run_ranges(
        x.count() / length, kElementGrain / length + 1, [&](int64_t begin, int64_t end) {
          for (int64_t line = begin; line < end; ++line)
            normalize(x.data<T>() + line * length, call.out().data<T>() + line * length, length);
        });
    map_binary(call.workers(), multiply, call.out(), call.in(1), call.out());
    return {};
  }

  void normalize(const T* x, T* y, size_t length) const {
    // The squares are summed in blocks, so that the error does not grow with the length.
    constexpr size_t kBlock = 1024;
    multiply(x, 1, x, 1, y, length);
    double squares = 0;
    for (size_t at = 0; at < length; at += kBlock) squares += sum(y + at, min(length - at, kBlock));
    const auto factor = static_cast<T>(1 / std::sqrt(squares / static_cast<double>(length) + epsilon));
    multiply(x, 1, &factor, 0, y, length);
  }
};

double sum_doubles(const double* x, size_t count) {
  double sum = 0;
  for (size_t i = 0; i < count; ++i) sum += x[i];
  return sum;
}

template <class T>
void respond(const Response<T>& row) {
  for (int64_t i = 0; i < row.count; ++i) {
    T squares = 0;
    for (int64_t at = i; at < i + row.taps * row.step; at += row.step)
      squares += row.neighbours[at] * row.neighbours[at];
    row.y[i] = row.x[i] / std::pow(row.bias + row.weight * squares, row.exponent);
  }
}

template <class T>
struct LocalResponse {
  void (*normalize)(const Response<T>& row);
  int64_t size;
  float alpha;
  float beta;
  float bias;

  Status operator()(Call& call) const {
    const Tensor& x = call.in(0);
    REQUIRE(x.rank() >= 2, "the input needs a batch and a channel axis");
    TRY(call.allocate(0, x.shape()));
    if (x.count() == 0) return {};

    const Layout layout(call);
    const int64_t channels = x.dim(layout.stored(1));
    const int64_t before = min((size - 1) / 2, channels - 1);
    const int64_t after = min(size / 2, channels - 1);
    // A row is a pixel, which is copied between zeros, or else a plane.
    const int64_t length = layout.channels_last() ? channels : x.shape().count(2);
    // The rest keeps the threads out of each other's cache lines.
    const int64_t padded = layout.channels_last() ? before + channels + after + int64_t{kCacheLine} : 0;
    T* pixels = nullptr;
    TRY(call.scratch(padded * call.workers().count(), pixels));
    zero_bytes(pixels, padded * call.workers().count() * sizeof(T));
    for_each_row(call, x.count() / length, length * (before + after + 1), [&](int64_t index, int worker) {
      Response<T> row{x.data<T>() + index * length,
                      call.out().data<T>() + index * length,
                      length,
                      pixels + worker * padded,
                      before + after + 1,
                      1,
                      bias,
                      alpha / static_cast<T>(size),
                      beta};
      if (layout.channels_last()) {
        copy_bytes(pixels + worker * padded + before, row.x, length * sizeof(T));
      } else {
        const int64_t channel = index % channels;
        row.neighbours = row.x - min(before, channel) * length;
        row.taps = min(before, channel) + 1 + min(after, channels - 1 - channel);
        row.step = length;
      }
      normalize(row);
    });
    return {};
  }
};

}  // namespace

WHITTLE_LOWERING(onnx, RMSNormalization) {
  DType stash = DType::f32;
  TRY(op.get_type("stash_type", stash));
  TRY(require_real(op, 0));
  TRY(require_real(op, 1));
  if (op.type(0) == op.type(1) && (op.type() != DType::f32 || stash != DType::f64)) return {};
  Value* wide =
      op.emit("RMSNormalization", {op.cast(op.input(0), DType::f64), op.cast(op.input(1), DType::f64)},
              {{"axis", op.node().get_int("axis", -1)}, {"epsilon", op.node().get_float("epsilon", 1e-5F)}});
  return op.result(0, op.cast(wide, op.type(1)));
}

WHITTLE_OPERATOR(onnx, RMSNormalization, 23, "~TU:U", "Cast") {
  const int64_t axis = op.node().get_int("axis", -1);
  const float epsilon = op.node().get_float("epsilon", 1e-5F);
  return op.dispatch(kFloats, [&]<class T>() {
    if constexpr (std::is_same_v<T, float>) {
      return op.bind(RmsNorm<T>{WHITTLE_SIMD(op.isa(), RowKernels, multiply),
                                WHITTLE_SIMD(op.isa(), NormKernels, sum), axis, epsilon});
    } else {
      return op.bind(RmsNorm<T>{binary_row<T>([](T a, T b) { return a * b; }), sum_doubles, axis, epsilon});
    }
  });
}

WHITTLE_COMPOSITE(onnx, LpNormalization, 1, "~T:T", "Div Equal ReduceL1 ReduceL2 Where") {
  TRY(require_real(op, 0));
  const int64_t p = op.node().get_int("p", 2);
  REQUIRE(p == 1 || p == 2, "attribute 'p' must be 1 or 2");
  Value* norm =
      op.emit(p == 1 ? "ReduceL1" : "ReduceL2", {op.input(0), op.make_ints({op.node().get_int("axis", -1)})});
  // Where the norm is zero, so is the result.
  Value* vanishes = op.emit("Equal", {norm, op.make_scalar(op.type(), 0)});
  return op.result(
      0, op.emit("Div",
                 {op.input(0), op.emit("Where", {vanishes, op.make_scalar(op.type(), kInfinity), norm})}));
}

WHITTLE_COMPOSITE(onnx, MeanVarianceNormalization, 1, "~T:T", "Add Div Mul ReduceMean Sqrt Sub") {
  TRY(require_real(op, 0));
  // Before opset 9 it was experimental, and had two flags in place of the axes.
  const bool early = op.opset() < 9;
  Value* axes = nullptr;
  if (!early && op.node().attribute("axes", Attribute::Kind::ints) != nullptr) {
    axes = op.make_ints(op.node().get_ints("axes"));
  } else {
    axes = early && is_one(op, "across_channels") ? op.make_ints({0, 1, 2, 3}) : op.make_ints({0, 2, 3});
  }
  // onnxruntime skips the axes that the input lacks, so the default suits a rank below 4 too.
  const auto mean = [&](Value* value) {
    return op.emit("ReduceMean", {value, axes}, {{kSkipAbsentAxes, 1}});
  };
  Value* centred = op.emit("Sub", {op.input(0), mean(op.input(0))});
  if (early && !is_one(op, "normalize_variance", true)) return op.result(0, centred);
  Value* deviation = op.emit("Sqrt", {mean(op.emit("Mul", {centred, centred}))});
  return op.result(0,
                   op.emit("Div", {centred, op.emit("Add", {deviation, op.make_scalar(op.type(), 1e-9)})}));
}

WHITTLE_OPERATOR(onnx, LRN, 1, "~T:T", kTakesChannelsLast | kCostly) {
  const Node& node = op.node();
  const int64_t size = node.get_int("size", 0);
  REQUIRE(size > 0, "attribute 'size' must be positive");
  return op.dispatch(kFloats, [&]<class T>() {
    LocalResponse<T> response{respond<T>, size, node.get_float("alpha", 1e-4F), node.get_float("beta", 0.75F),
                              node.get_float("bias", 1)};
    // Nearly every model has this beta, for which two square roots are far quicker than pow().
    if constexpr (std::is_same_v<T, float>) {
      if (response.beta == 0.75F) response.normalize = WHITTLE_SIMD(op.isa(), NormKernels, local_response);
    }
    return op.bind(response);
  });
}

}  // namespace whittle
