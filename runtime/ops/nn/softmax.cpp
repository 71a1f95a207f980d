// Softmax and its logarithm.
#include <cmath>

#include "kernels/simd/normalize.hpp"
#include "kernels/strided.hpp"
#include "ops/framework/operator.hpp"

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

struct Softmax {
  int64_t axis;
  // Before opset 13, all axes from `axis` on count as one.
  bool flattens;

  Status run(Call& call, FunctionRef<void(const void*, void*, size_t)> normalize) const {
    const Tensor& x = call.in(0);
    int first = 0;
    TRY(resolve_axis(axis, x.rank(), first));
    TRY(call.allocate(0, x.shape()));
    if (x.count() == 0) return {};
    const int64_t length = flattens ? x.shape().count(first) : x.dim(first);
    const int64_t inner = x.shape().count(first) / length;
    const int64_t outer = x.shape().count(0, first);
    const auto size = static_cast<int64_t>(size_of(x.type()));

    const char* from = x.data();
    char* to = call.out().data();
    if (inner > 1) {
      TRY(call.scratch(x.count() * size, to));
      transpose(call.workers(), size, {outer, length, inner}, {0, 2, 1}, from, to);
      from = to;
    }
    call.workers().run_ranges(outer * inner, kElementGrain / 4 / length, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row)
        normalize(from + row * length * size, to + row * length * size, length);
    });
    if (inner > 1) transpose(call.workers(), size, {outer, inner, length}, {0, 2, 1}, to, call.out().data());
    return {};
  }
};

template <class T>
Status bind_rows(Setup& op, RowFunction<T> row) {
  const bool flattens = op.opset() < 13;
  const Softmax softmax{op.node().get_int("axis", flattens ? 1 : -1), flattens};
  return op.bind([=](Call& call) {
    return softmax.run(call, [row](const void* x, void* y, size_t count) {
      row(static_cast<const T*>(x), static_cast<T*>(y), count);
    });
  });
}

}  // namespace

WHITTLE_OPERATOR(onnx, Softmax, 1, "~T:T") {
  return op.dispatch(kFloats, [&]<class T>() {
    if constexpr (std::is_same_v<T, float>) {
      return bind_rows<T>(op, WHITTLE_SIMD(op.isa(), NormKernels, softmax));
    } else {
      return bind_rows<T>(op, scalar_softmax<T, false>);
    }
  });
}

WHITTLE_OPERATOR(onnx, LogSoftmax, 1, "~T:T") {
  return op.dispatch(kFloats, [&]<class T>() { return bind_rows<T>(op, scalar_softmax<T, true>); });
}

}  // namespace whittle
