// LayerNormalization.
#include <cmath>

#include "kernels/simd/normalize.hpp"
#include "kernels/strided.hpp"
#include "ops/framework/operator.hpp"

#include CC_DOMAIN(ops_layer_norm)
#include CC_DOMAIN(passes)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_layer_norm);
namespace {

template <class T>
using RowFunction = void (*)(const T* x, const T* scale, const T* bias, float epsilon, T* y, size_t count,
                             float* statistics);

[[maybe_unused]] void normalize_doubles(const double* x, const double* scale, const double* bias,
                                        float epsilon, double* y, size_t count, float* statistics) {
  double mean = 0;
  for (size_t i = 0; i < count; ++i) mean += x[i];
  mean /= static_cast<double>(count);
  double squares = 0;
  for (size_t i = 0; i < count; ++i) squares += (x[i] - mean) * (x[i] - mean);
  const double inverse = 1 / std::sqrt(squares / static_cast<double>(count) + epsilon);
  for (size_t i = 0; i < count; ++i)
    y[i] = (x[i] - mean) * inverse * scale[i] + (bias != nullptr ? bias[i] : 0);
  statistics[0] = static_cast<float>(mean);
  statistics[1] = static_cast<float>(inverse);
}

// A scale or bias. It is either one row that serves all rows of the input (a stride of 0), or a copy
// broadcast to the input's shape.
struct Factor {
  const void* data = nullptr;
  int64_t row_stride = 0;

  Status read(Call& call, size_t index, int first_axis) {
    const Tensor& given = call.in(index);
    if (!given.present()) return {};
    const Shape& shape = call.in(0).shape();
    TRY(check_broadcasts_to(given.shape(), shape));
    data = given.data();
    const int64_t length = shape.count(first_axis);
    if (given.count() == length && given.rank() <= shape.rank() - first_axis) return {};
    char* spread = nullptr;
    TRY(call.scratch(static_cast<int64_t>(call.in(0).bytes()), spread));
    strided_copy(call.workers(), size_of(given.type()), shape, data,
                 broadcast_strides(given.shape(), shape.rank()), spread, shape.strides());
    data = spread;
    row_stride = length;
    return {};
  }
};

// Handles a last axis of size 1, which the fused Mul and Add would have broadcast to the length of the scale
// and bias.
template <class T>
Status normalize_and_widen(Call& call, RowFunction<T> normalize_row, float epsilon) {
  const Tensor& scale = call.in(1);
  const Tensor& bias = call.in(2);
  Shape shape;
  TRY(broadcast(call.in(0).shape(), scale.shape(), shape));
  TRY(broadcast(shape, bias.shape(), shape));
  TRY(call.allocate(0, shape));
  for (int64_t at = 0; at < shape.count(); ++at) {
    float statistics[2];
    normalize_row(call.in(0).data<T>() + at / shape.back(), scale.data<T>() + at % scale.count(),
                  bias.data<T>() + at % bias.count(), epsilon, call.out().data<T>() + at, 1, statistics);
  }
  return {};
}

template <class T>
Status normalize(Call& call, RowFunction<T> normalize_row, int64_t axis, float epsilon) {
  const Tensor& x = call.in(0);
  int first = 0;
  TRY(resolve_axis(axis, x.rank(), first));
  if (CC_KEPT(passes, "fuse_layer_norm") && call.node().fusion.widens && x.shape().back() == 1)
    return normalize_and_widen(call, normalize_row, epsilon);
  Factor scale;
  Factor bias;
  TRY(scale.read(call, 1, first));
  TRY(bias.read(call, 2, first));
  Shape reduced = x.shape();
  for (int i = first; i < x.rank(); ++i) reduced[i] = 1;
  for (size_t output = 0; output < call.output_count(); ++output)
    TRY(call.allocate(output, output == 0 ? x.shape() : reduced));

  if (x.count() == 0 && call.output_count() == 1) return {};
  const int64_t length = x.shape().count(first);
  T* y = call.out().data<T>();
  const size_t outputs = call.output_count();
  call.workers().run_ranges(reduced.count(), kElementGrain / 2 / max(length, 1),
                            [&](int64_t begin, int64_t end) {
                              for (int64_t row = begin; row < end; ++row) {
                                float statistics[2];
                                normalize_row(x.data<T>() + row * length,
                                              static_cast<const T*>(scale.data) + row * scale.row_stride,
                                              static_cast<const T*>(bias.data) + row * bias.row_stride,
                                              epsilon, y + row * length, length, statistics);
                                for (size_t output = 1; output < outputs; ++output)
                                  call.out(output).data<float>()[row] = statistics[output - 1];
                              }
                            });
  return {};
}

}  // namespace

// The standard has it from opset 17, but onnxruntime's optimizer writes it into files of any opset.
WHITTLE_OPERATOR(onnx, LayerNormalization, 1, "~TT|T:T|ff") {
  const int64_t axis = op.node().get_int("axis", -1);
  const float epsilon = op.node().get_float("epsilon", 1e-5F);
  // Statistics are computed in at least f32, so stash_type only matters as the type of those outputs.
  if (op.node().get_int("stash_type", 1) != 1 && op.output_count() > 1)
    return op.refuse(Code::not_implemented, "stash_type");
  return op.dispatch(kFloats, [&]<class T>() {
    RowFunction<T> row = nullptr;
    if constexpr (std::is_same_v<T, float>) {
      row = WHITTLE_SIMD(op.isa(), NormKernels, layer_norm);
    } else {
      row = normalize_doubles;
    }
    return op.bind([=](Call& call) { return normalize<T>(call, row, axis, epsilon); });
  });
}

}  // namespace whittle
