// Running sums and products along an axis. Integers wrap around.
#include "kernels/elementwise.hpp"
#include "ops/framework/operator.hpp"
#include "ops/shared/leniency.hpp"

#include CC_DOMAIN(ops_cumulative)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_cumulative);
namespace {

// `length` slices of `inner` elements, each `step` elements after the one before.
struct Walk {
  int64_t length;
  int64_t inner;
  int64_t step;
  bool exclusive;
};

using Accumulate = void (*)(const Walk& walk, const void* x, void* y);

template <class T, bool Product>
void accumulate(const Walk& walk, const void* input, void* output) {
  const auto [length, inner, step, exclusive] = walk;
  const T* x = static_cast<const T*>(input);
  T* y = static_cast<T*>(output);
  for (int64_t i = 0; i < inner; ++i) y[i] = exclusive ? T{Product ? 1 : 0} : x[i];
  for (int64_t slice = 1; slice < length; ++slice, y += step) {
    const T* terms = x + (exclusive ? slice - 1 : slice) * step;
    for (int64_t i = 0; i < inner; ++i) {
      const Wrapping<T> so_far = y[i];
      y[step + i] = static_cast<T>(Product ? so_far * terms[i] : so_far + terms[i]);
    }
  }
}

Status bind_cumulative(Setup& op, Accumulate accumulate_block) {
  const bool exclusive = is_one(op, "exclusive");
  const bool reverse = is_one(op, "reverse");
  return op.bind([=](Call& call) -> Status {
    const Tensor& x = call.in(0);
    int64_t given_axis = 0;
    int axis = 0;
    TRY(call.scalar(1, given_axis));
    TRY(resolve_axis(given_axis, x.rank(), axis));
    TRY(call.allocate(0, x.shape()));
    if (x.count() == 0) return {};

    const int64_t inner = x.shape().count(axis + 1);
    const int64_t block_size = x.dim(axis) * inner;
    const Walk walk{x.dim(axis), inner, reverse ? -inner : inner, exclusive};
    call.workers().run_ranges(
        x.count() / block_size, kElementGrain / block_size + 1, [&](int64_t begin, int64_t end) {
          for (int64_t block = begin; block < end; ++block) {
            const size_t start =
                (block * block_size + (reverse ? block_size - inner : 0)) * size_of(x.type());
            accumulate_block(walk, x.data() + start, call.out().data() + start);
          }
        });
    return {};
  });
}

}  // namespace

WHITTLE_OPERATOR(onnx, CumSum, 11, "~TI:T") {
  return op.dispatch(kFloats + kWideIntegers,
                     [&]<class T>() { return bind_cumulative(op, accumulate<T, false>); });
}

WHITTLE_OPERATOR(onnx, CumProd, 26, "~TI:T") {
  return op.dispatch(kFloats + kWideIntegers,
                     [&]<class T>() { return bind_cumulative(op, accumulate<T, true>); });
}

}  // namespace whittle
