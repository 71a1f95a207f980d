// Operators that turn each line of a tensor into one element. The reduced axes are first moved to the end,
// unless they are there already, so each operator and type needs only a loop over a dense line. The commonest
// ones in f32 can also combine whole rows where they lie.
#include <cmath>
#include <limits>

#include "kernels/elementwise.hpp"
#include "kernels/permute.hpp"
#include "kernels/simd/folds.hpp"
#include "kernels/simd/normalize.hpp"
#include "ops/framework/operator.hpp"
#include "ops/shared/layout.hpp"
#include "ops/shared/leniency.hpp"
#include "ops/shared/reals.hpp"

#include CC_DOMAIN(ops_reductions)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_reductions);
namespace {

using Reducer = void (*)(const void* line, size_t length, void* result);

// Makes a Reducer from a lambda without captures: `Out(Span<const T> line)`.
template <class T, class Out = T, class Function>
Reducer reducer(Function /*function*/) {
  return [](const void* line, size_t length, void* result) {
    *static_cast<Out*>(result) =
        static_cast<Out>(Function{}(Span<const T>(static_cast<const T*>(line), length)));
  };
}

// A way to reduce f32 along axes that others follow.
struct Folding {
  FoldRows rows = nullptr;
  bool averages = false;
};

// Reduces the middle axis of [outer, length, inner].
void fold_middle(Call& call, Folding folding, int64_t length, int64_t inner) {
  const float* x = call.in(0).data<float>();
  Tensor& y = call.out();
  const int64_t width = min(inner, round_up(kElementGrain / length + 1, 256));
  const int64_t parts = ceil_div(inner, width);
  const double scale = folding.averages ? 1 / static_cast<double>(length) : 1;
  call.workers().run_ranges(y.count() / inner * parts, kElementGrain / length / width,
                            [&](int64_t begin, int64_t end) {
                              for (int64_t task = begin; task < end; ++task) {
                                const int64_t block = task / parts * inner;
                                const int64_t first = task % parts * width;
                                folding.rows({x + block * length + first, y.data<float>() + block + first,
                                              min(width, inner - first), length, inner, scale});
                              }
                            });
}

// Bit i of `axes` stands for axis i of the file. A result that drops those axes is never channels last.
Status reduce(Call& call, uint32_t axes, bool keep_dims, Reducer reduce_line, Folding folding = {}) {
  const Tensor& x = call.in(0);
  Shape numbers;
  for (int axis = 0; axis < x.rank(); ++axis) numbers.push(axis);
  const Layout layout(call);
  const Shape file_axes = layout.stored(numbers);
  const auto is_reduced = [&](int axis) { return (axes >> file_axes[axis] & 1) != 0; };
  Shape shape;
  Shape order;
  for (int place = 0; place < x.rank(); ++place) {
    const int axis = keep_dims ? place : layout.stored(place);
    if (!is_reduced(axis)) order.push(axis);
    if (!is_reduced(axis) || keep_dims) shape.push(is_reduced(axis) ? 1 : x.dim(axis));
  }
  int64_t length = 1;
  int64_t inner = 1;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!is_reduced(axis)) continue;
    order.push(axis);
    length *= x.dim(axis);
    if (x.dim(axis) != 1) inner = x.shape().count(axis + 1);
  }
  TRY(call.allocate(0, shape));
  Tensor& y = call.out();

  const size_t size = size_of(x.type());
  const char* lines = x.data();
  const View from = View::dense(x.shape()).permuted(order);
  if (x.count() > 0 && !from.coincides(View::dense(from.shape))) {
    // Narrow rows waste a vector's lanes, and a very long sum needs the double precision of a line's.
    constexpr int64_t kLeastWidth = 4;
    constexpr int64_t kMostTaps = 1 << 16;
    View rows = from;
    if (folding.rows != nullptr && inner >= kLeastWidth && length <= kMostTaps && y.count() % inner == 0 &&
        rows.reshape({y.count() / inner, inner, length}) &&
        rows.coincides({{}, {length * inner, 1, inner}})) {
      fold_middle(call, folding, length, inner);
      return {};
    }
    char* moved = nullptr;
    TRY(call.scratch(static_cast<int64_t>(x.bytes()), moved));
    tiled_copy(call.workers(), size, lines, from, moved, View::dense(from.shape));
    lines = moved;
  }
  const size_t result_size = size_of(y.type());
  call.workers().run_ranges(y.count(), kElementGrain / (length + 1) + 1, [&](int64_t begin, int64_t end) {
    for (int64_t line = begin; line < end; ++line)
      reduce_line(lines + line * length * size, length, y.data() + line * result_size);
  });
  return {};
}

Status bind_reduction(Setup& op, Reducer reduce_line, Folding folding = {}) {
  op.attribute_to_input("axes", 1);
  const bool keep_dims = is_one(op, "keepdims", true);
  const bool all_by_default = !is_one(op, "noop_with_empty_axes");
  const bool skip_absent = op.flag(kSkipAbsentAxes);
  return op.bind([=](Call& call) -> Status {
    const Ints listed = call.in(1).ints();
    uint32_t axes = 0;
    const int rank = call.in(0).rank();
    // PyTorch lets a scalar be reduced along axis 0, and so does onnxruntime.
    TRY(resolve_axes_with_repeats(listed, rank, axes, skip_absent || rank == 0));
    return reduce(call, listed.empty() && all_by_default ? ~0U : axes, keep_dims, reduce_line, folding);
  });
}

template <class Operator, class TypeList, class Formula>
Status bind_reduction_formula(Operator& op, TypeList types, Formula formula) {
  return op.dispatch(types, [&]<class T>() { return bind_reduction(op, reducer<T>(formula)); });
}

constexpr auto kSummable = kFloats + kWideIntegers;
constexpr auto kOrdered = kSummable + Types<int8_t, uint8_t, bool>{};

// Reals add up in double precision, and integers wrap around at 64 bits.
template <class T>
using Total = std::conditional_t<std::is_floating_point_v<T>, double, uint64_t>;

template <class Sum, class T, class Term>
Sum sum_of(Span<const T> line, const Term& term) {
  Sum sum = 0;
  for (const T x : line) sum += term(x);
  return sum;
}

template <class T>
Total<T> sum_of(Span<const T> line) {
  return sum_of<Total<T>>(line, [](T x) { return x; });
}

// Sums blocks in f32 and adds them up in f64, so that the error does not grow with the length.
[[maybe_unused]] double sum_in_blocks(Span<const float> line, float (*sum_block)(const float*, size_t)) {
  constexpr size_t kBlock = 1024;
  double sum = 0;
  for (size_t at = 0; at < line.size(); at += kBlock)
    sum += sum_block(&line[at], min(line.size() - at, kBlock));
  return sum;
}

template <class Kernels>
double simd_sum(Span<const float> line) {
  return sum_in_blocks(line, Kernels::sum);
}

// Squares that overflow an f32, or lose their digits in one, are summed again.
template <class Kernels>
double simd_squares(Span<const float> line) {
  const double sum = sum_in_blocks(line, Kernels::sum_of_squares);
  return sum > 0x1p-80 && sum < kInfinity ? sum : sum_of<double>(line, [](double x) { return x * x; });
}

// An integer mean is truncated, and is 0 for an empty line.
template <class T>
auto mean_of(Total<T> sum, size_t length) {
  if constexpr (std::is_floating_point_v<T>) {
    return sum / static_cast<double>(length);
  } else {
    using Wide = std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>;
    return static_cast<Wide>(sum) / static_cast<Wide>(max(length, 1));
  }
}

// Returns NaN if any element is NaN. An empty line gives the opposite end of the type's range.
template <bool Greatest, class T>
T extreme_of(Span<const T> line) {
  using Limits = std::numeric_limits<T>;
  T best = Greatest ? Limits::min() : Limits::max();
  if constexpr (Limits::has_infinity) best = Greatest ? -Limits::infinity() : Limits::infinity();
  for (const T x : line) {
    if (std::isnan(x)) return x;
    best = Greatest ? max(best, x) : min(best, x);
  }
  return best;
}

template <class T>
T log_sum_exp(Span<const T> line) {
  const T greatest = extreme_of<true>(line);
  if (!std::isfinite(greatest)) return greatest;
  const auto shift = static_cast<double>(greatest);
  return from_real<T>(shift + std::log(sum_of<double>(line, [&](double x) { return std::exp(x - shift); })));
}

// NaN counts as the extreme, as in numpy.
template <bool Greatest, class T>
size_t position_of_extreme(Span<const T> line, bool last) {
  const T best = extreme_of<Greatest>(line);
  size_t at = last ? line.size() - 1 : 0;
  while (line[at] != best && !std::isnan(line[at])) at = last ? at - 1 : at + 1;
  return at;
}

Status bind_search(Setup& op, Reducer find_first, Reducer find_last) {
  const Reducer find = op.flag("select_last_index") ? find_last : find_first;
  const int64_t given_axis = op.node().get_int("axis", 0);
  const bool keep_dims = is_one(op, "keepdims", true);
  return op.bind([=](Call& call) -> Status {
    const Tensor& x = call.in(0);
    if (x.rank() == 0) return reduce(call, 0, keep_dims, find);
    int axis = 0;
    TRY(resolve_axis(given_axis, x.rank(), axis));
    REQUIRE(x.dim(axis) > 0 || x.shape().count(0, axis) * x.shape().count(axis + 1) == 0, "axis %d is empty",
            axis);
    return reduce(call, 1U << axis, keep_dims, find);
  });
}

template <bool Greatest, class Operator>
Status define_search(Operator& op) {
  return op.dispatch(kNumbers, [&]<class T>() {
    const Reducer find_last =
        reducer<T, int64_t>([](auto line) { return position_of_extreme<Greatest>(line, true); });
    if constexpr (std::is_same_v<T, float>) {
      const Reducer find_first = pick_simd<FoldKernels>(op.isa(), []<class Kernels>(Kernels) {
        return reducer<float, int64_t>([](Span<const float> line) {
          constexpr float kSign = Greatest ? 1 : -1;
          const float peak = Kernels::peak(line.begin(), line.size(), kSign);
          return std::isnan(peak) ? position_of_extreme<Greatest>(line, false)
                                  : Kernels::find(line.begin(), line.size(), kSign, peak);
        });
      });
      return bind_search(op, find_first, find_last);
    } else {
      return bind_search(
          op, reducer<T, int64_t>([](auto line) { return position_of_extreme<Greatest>(line, false); }),
          find_last);
    }
  });
}

template <bool Greatest, class Operator>
Status define_extreme(Operator& op) {
  return op.dispatch(kOrdered, [&]<class T>() {
    if constexpr (std::is_same_v<T, float>) {
      return pick_simd<FoldKernels>(op.isa(), [&]<class Kernels>(Kernels) {
        constexpr float kSign = Greatest ? 1 : -1;
        const Reducer peak = reducer<float>(
            [](Span<const float> line) { return kSign * Kernels::peak(line.begin(), line.size(), kSign); });
        return bind_reduction(op, peak, {Greatest ? Kernels::greatest : Kernels::least});
      });
    } else {
      return bind_reduction(op, reducer<T>([](auto line) { return extreme_of<Greatest>(line); }));
    }
  });
}

}  // namespace

WHITTLE_OPERATOR(onnx, ReduceSum, 1, "~T|l:T", kTakesChannelsLast) {
  return op.dispatch(kSummable, [&]<class T>() {
    if constexpr (std::is_same_v<T, float>) {
      return bind_reduction(op,
                            pick_simd<NormKernels>(op.isa(),
                                                   []<class Kernels>(Kernels) {
                                                     return reducer<float>([](Span<const float> line) {
                                                       return simd_sum<Kernels>(line);
                                                     });
                                                   }),
                            {WHITTLE_SIMD(op.isa(), FoldKernels, add)});
    } else {
      return bind_reduction(op, reducer<T>([](auto line) { return sum_of(line); }));
    }
  });
}

WHITTLE_OPERATOR(onnx, ReduceMean, 1, "~T|l:T", kTakesChannelsLast) {
  return op.dispatch(kSummable, [&]<class T>() {
    if constexpr (std::is_same_v<T, float>) {
      return bind_reduction(op,
                            pick_simd<NormKernels>(op.isa(),
                                                   []<class Kernels>(Kernels) {
                                                     return reducer<float>([](Span<const float> line) {
                                                       return mean_of<float>(simd_sum<Kernels>(line),
                                                                             line.size());
                                                     });
                                                   }),
                            {WHITTLE_SIMD(op.isa(), FoldKernels, add), true});
    } else {
      return bind_reduction(op, reducer<T>([](auto line) { return mean_of<T>(sum_of(line), line.size()); }));
    }
  });
}

WHITTLE_OPERATOR(onnx, ReduceProd, 1, "~T|l:T", kTakesChannelsLast) {
  return bind_reduction_formula(op, kSummable, []<class T>(Span<const T> line) {
    Total<T> product = 1;
    for (const T x : line) product *= x;
    return product;
  });
}

WHITTLE_OPERATOR(onnx, ReduceMax, 1, "~T|l:T", kTakesChannelsLast) { return define_extreme<true>(op); }

WHITTLE_OPERATOR(onnx, ReduceMin, 1, "~T|l:T", kTakesChannelsLast) { return define_extreme<false>(op); }

WHITTLE_OPERATOR(onnx, ReduceSumSquare, 1, "~T|l:T", kTakesChannelsLast) {
  return op.dispatch(kSummable, [&]<class T>() {
    if constexpr (std::is_same_v<T, float>) {
      return bind_reduction(
          op, pick_simd<NormKernels>(op.isa(), []<class Kernels>(Kernels) {
            return reducer<float>([](Span<const float> line) { return simd_squares<Kernels>(line); });
          }));
    } else {
      return bind_reduction(
          op, reducer<T>([](auto line) { return sum_of<Total<T>>(line, [](Total<T> x) { return x * x; }); }));
    }
  });
}

WHITTLE_OPERATOR(onnx, ReduceL1, 1, "~T|l:T", kTakesChannelsLast) {
  return bind_reduction_formula(op, kSummable, []<class T>(Span<const T> line) {
    return sum_of<Total<T>>(line,
                            [](T x) { return x > 0 ? static_cast<Total<T>>(x) : -static_cast<Total<T>>(x); });
  });
}

WHITTLE_OPERATOR(onnx, ReduceL2, 1, "~T|l:T", kTakesChannelsLast) {
  return op.dispatch(kSummable, [&]<class T>() {
    if constexpr (std::is_same_v<T, float>) {
      return bind_reduction(op, pick_simd<NormKernels>(op.isa(), []<class Kernels>(Kernels) {
                              return reducer<float>([](Span<const float> line) {
                                return std::sqrt(simd_squares<Kernels>(line));
                              });
                            }));
    } else {
      return bind_reduction(
          op, reducer<T>([](auto line) {
            return from_real<T>(std::sqrt(sum_of<double>(line, [](double x) { return x * x; })));
          }));
    }
  });
}

WHITTLE_OPERATOR(onnx, ReduceLogSum, 1, "~T|l:T", kTakesChannelsLast) {
  return bind_reduction_formula(op, kSummable, []<class T>(Span<const T> line) {
    return from_real<T>(std::log(sum_of<double>(line, [](double x) { return x; })));
  });
}

WHITTLE_OPERATOR(onnx, ReduceLogSumExp, 1, "~T|l:T", kTakesChannelsLast) {
  return bind_reduction_formula(op, kSummable, [](auto line) { return log_sum_exp(line); });
}

WHITTLE_OPERATOR(onnx, ArgMax, 1, "~T:l", kTakesChannelsLast) { return define_search<true>(op); }

WHITTLE_OPERATOR(onnx, ArgMin, 1, "~T:l", kTakesChannelsLast) { return define_search<false>(op); }

}  // namespace whittle
