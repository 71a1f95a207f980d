// Softmax and its logarithm.
#include <cmath>

#include "kernels/permute.hpp"
#include "kernels/simd/normalize.hpp"
#include "ops/framework/operator.hpp"
#include "ops/shared/layout.hpp"

#include CC_DOMAIN(ops_softmax)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_softmax);
namespace {

template <class T>
using RowFunction = void (*)(const T* x, T* y, size_t count);

template <class T, bool Logarithm>
void scalar_softmax(const T* x, T* y, size_t count) {
  T largest = x[0];
  for (size_t i = 0; i < count; ++i) largest = max(largest, x[i]);
  double total = 0;
  for (size_t i = 0; i < count; ++i) total += std::exp(x[i] - largest);
  const auto factor = static_cast<T>(Logarithm ? std::log(total) : total);
  for (size_t i = 0; i < count; ++i)
    y[i] = Logarithm ? x[i] - largest - factor : std::exp(x[i] - largest) / factor;
}

// The input as [outer, length, inner], of which the middle axis is normalized.
struct Lines {
  int64_t outer;
  int64_t length;
  int64_t inner;
};

using Columns = void (*)(const float* x, float* y, size_t count, size_t length, size_t step);

// Normalizes f32 along an axis that others follow, with a vector across those. False for shapes that this
// does not suit.
bool normalize_columns(Call& call, Lines lines, Columns columns) {
  // Each column has a single running sum.
  constexpr int64_t kLongestColumn = 1024;
  if (lines.inner < kLeastColumns || lines.length > kLongestColumn) return false;
  const int64_t width = round_up(kElementGrain / lines.length, kLeastColumns);
  // The last part takes the remainder too.
  const int64_t parts = max(lines.inner / width, 1);
  call.workers().run_ranges(lines.outer * parts, width / lines.inner, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t first = task % parts * width;
      const int64_t start = task / parts * lines.length * lines.inner + first;
      columns(call.in(0).data<float>() + start, call.out().data<float>() + start,
              task % parts + 1 == parts ? lines.inner - first : width, lines.length, lines.inner);
    }
  });
  return true;
}

constexpr bool kColumns = CC_KEPT(ops_softmax, "Softmax.columns");

struct Softmax {
  int64_t axis;
  // Before opset 13, all axes from `axis` on count as one.
  bool flattens;
  Columns columns = nullptr;

  explicit Softmax(const Setup& op)
      : axis(op.node().get_int("axis", op.opset() < 13 ? 1 : -1)), flattens(op.opset() < 13) {}

  Lines lines_of(const Shape& shape, const Layout& layout, int along) const {
    int first = layout.stored(along);
    int end = first + 1;
    if (flattens) {
      // Of an image that is channels last, that is all axes, all but the batch, or some of the spatial ones.
      first = along <= 1 ? along : first;
      end = shape.rank() - (layout.channels_last() && along > 1 ? 1 : 0);
    }
    return {shape.count(0, first), shape.count(first, end), shape.count(end)};
  }

  Status run(Call& call, FunctionRef<void(const void*, void*, size_t)> normalize) const {
    const Tensor& x = call.in(0);
    // onnxruntime does not look at the axis of an empty tensor.
    if (x.count() == 0) return call.allocate(0, x.shape());
    int along = 0;
    TRY(resolve_axis(axis, x.rank(), along));
    const Lines lines = lines_of(x.shape(), Layout(call), along);
    const int64_t length = lines.length;
    if (lines.inner > 1 || !call.take_over(0, x.shape())) TRY(call.allocate(0, x.shape()));
    if (kColumns && columns != nullptr && normalize_columns(call, lines, columns)) return {};
    const auto size = static_cast<int64_t>(size_of(x.type()));

    const auto turn = [&](const Shape& shape, const void* from, void* to) {
      (kColumns ? tiled_transpose : transpose)(call.workers(), size, shape, {0, 2, 1}, from, to);
    };
    const char* from = x.data();
    char* to = call.out().data();
    if (lines.inner > 1) {
      TRY(call.scratch(x.count() * size, to));
      turn({lines.outer, length, lines.inner}, from, to);
      from = to;
    }
    call.workers().run_ranges(x.count() / length, kElementGrain / 4 / length,
                              [&](int64_t begin, int64_t end) {
                                for (int64_t row = begin; row < end; ++row)
                                  normalize(from + row * length * size, to + row * length * size, length);
                              });
    if (lines.inner > 1) turn({lines.outer, lines.inner, length}, to, call.out().data());
    return {};
  }

  template <class T>
  Status bind(Setup& op, RowFunction<T> row) const {
    return op.bind([softmax = *this, row](Call& call) {
      return softmax.run(call, [row](const void* x, void* y, size_t count) {
        row(static_cast<const T*>(x), static_cast<T*>(y), count);
      });
    });
  }
};

}  // namespace

WHITTLE_OPERATOR(onnx, Softmax, 1, "~T:T", kTakesChannelsLast) {
  Softmax softmax(op);
  return op.dispatch(kFloats, [&]<class T>() {
    if constexpr (std::is_same_v<T, float>) {
      const bool maybe_strided =
          op.node().fusion.channels_last_input ? softmax.axis != 1 : softmax.axis != -1 && !softmax.flattens;
      if (maybe_strided && WHITTLE_FAST(op, ops_softmax, "Softmax.columns"))
        softmax.columns = WHITTLE_SIMD(op.isa(), NormKernels, softmax_columns);
      return softmax.bind<T>(op, WHITTLE_SIMD(op.isa(), NormKernels, softmax));
    } else {
      return softmax.bind<T>(op, scalar_softmax<T, false>);
    }
  });
}

WHITTLE_OPERATOR(onnx, LogSoftmax, 1, "~T:T", kTakesChannelsLast) {
  return op.dispatch(kFloats, [&]<class T>() {
    if constexpr (std::is_same_v<T, float>) {
      return Softmax(op).bind<T>(op, WHITTLE_SIMD(op.isa(), NormKernels, log_softmax));
    } else {
      return Softmax(op).bind<T>(op, scalar_softmax<T, true>);
    }
  });
}

}  // namespace whittle
