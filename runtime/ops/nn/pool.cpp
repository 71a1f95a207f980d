// Pooling. A maximum or sum over a window can be taken along one axis after another, so one loop over [outer,
// length, inner] serves every rank and both layouts, and combines whole rows at a time.
#include <cmath>
#include <limits>

#include "kernels/elementwise.hpp"
#include "kernels/fold.hpp"
#include "kernels/quad.hpp"
#include "kernels/simd/folds.hpp"
#include "kernels/simd/normalize.hpp"
#include "ops/framework/operator.hpp"
#include "ops/shared/leniency.hpp"
#include "ops/shared/pacer.hpp"
#include "ops/shared/reals.hpp"
#include "ops/shared/window.hpp"

#include CC_DOMAIN(ops_pool)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_pool);
namespace {

// The taps of one window along one axis that are inside [low, high): the first one's position and their
// count.
struct Taps {
  int64_t first;
  int64_t count;
};

Taps taps_within(const Window& window, int axis, int64_t output, int64_t low, int64_t high) {
  const int64_t dilation = window.dilations[axis];
  const int64_t start = output * window.strides[axis] - window.pads_before[axis];
  const int64_t skipped = ceil_div(max(low - start, 0), dilation);
  return {start + skipped * dilation,
          max(min(ceil_div(max(high - start, 0), dilation), window.kernel[axis]) - skipped, 0)};
}

// The typed parts of a pooling operator.
struct Reducer {
  FoldRows fold;
  // For rows of one element, as along the last axis of an image that is channels first.
  FoldRows fold_singles = fold;
  // The bits of the result for a window that holds only padding.
  int64_t empty = 0;
};

template <class T>
Reducer with_empty(Reducer reducer, T empty) {
  copy_bytes(&reducer.empty, &empty, sizeof(T));
  return reducer;
}

// Finds vectors in rows of one f32: along the taps, if those are many, and otherwise across the rows.
[[maybe_unused]] void fold_single_floats(const Fold& fold, FoldRows wide, FoldRows narrow,
                                         float (*line)(const float*, size_t)) {
  constexpr int64_t kLeastForVectors = 16;
  constexpr int64_t kLongestStride = 3;
  const auto* x = static_cast<const float*>(fold.x);
  auto* y = static_cast<float*>(fold.y);
  if (fold.tap_step == 1 && fold.taps >= kLeastForVectors) {
    for (int64_t row = 0; row < fold.rows; ++row)
      y[row * fold.y_step] = line(x + row * fold.x_step, fold.taps) * static_cast<float>(fold.scale);
  } else if (fold.x_step <= kLongestStride) {
    // It is quicker to compute the windows in between too, and to drop them.
    constexpr int64_t kRows = 128;
    float all[kRows * kLongestStride];
    for (int64_t first = 0; first < fold.rows; first += kRows) {
      const int64_t rows = min(fold.rows - first, kRows);
      wide(
          {x + first * fold.x_step, all, (rows - 1) * fold.x_step + 1, fold.taps, fold.tap_step, fold.scale});
      int64_t row = 0;
      for (const int64_t end = fold.x_step == 2 && fold.y_step == 1 ? rows - kQuadLanes : 0; row < end;
           row += kQuadLanes) {
        store_quad(y + first + row,
                   __builtin_shufflevector(load_quad(all + 2 * row), load_quad(all + 2 * row + kQuadLanes), 0,
                                           2, 4, 6));
      }
      for (; row < rows; ++row) y[(first + row) * fold.y_step] = all[row * fold.x_step];
    }
  } else {
    narrow(fold);
  }
}

template <Isa Target>
FoldRows single_sums(FoldKernels<Target> /*family*/) {
  return [](const Fold& fold) {
    fold_single_floats(fold, FoldKernels<Target>::add, fold_sums<float>, NormKernels<Target>::sum);
  };
}

template <Isa Target>
FoldRows single_maxima(FoldKernels<Target> /*family*/) {
  return [](const Fold& fold) {
    fold_single_floats(fold, FoldKernels<Target>::larger, fold_maxima<float>,
                       [](const float* x, size_t count) {
                         float largest = FoldKernels<Target>::peak(x, count, 1);
                         if (std::isnan(largest))
                           fold_maxima<float>({x, &largest, 1, static_cast<int64_t>(count), 1});
                         return largest;
                       });
  };
}

// For an image that is channels first, this passes the gate `Name.planes`.
template <bool Sums, cc::Text Name>
Reducer float_reducer(const Op<Family, Name>& op) {
  Reducer reducer{};
  if constexpr (Sums) {
    reducer = {WHITTLE_SIMD(op.isa(), FoldKernels, add)};
  } else {
    reducer = {WHITTLE_SIMD(op.isa(), FoldKernels, larger)};
  }
  using Planes = cc::Gate<Family, cc::join(Name, cc::Text(".planes"))>;
  if constexpr (Planes::kept) {
    if (!op.options().optimize || op.node().fusion.channels_last_input) return reducer;
    Planes::pass();
    reducer.fold_singles = pick_simd<FoldKernels>(op.isa(), [](auto family) {
      if constexpr (Sums) {
        return single_sums(family);
      } else {
        return single_maxima(family);
      }
    });
  }
  return reducer;
}

template <class T, class Operator>
Reducer maximum([[maybe_unused]] const Operator& op) {
  if constexpr (std::is_same_v<T, float>) {
    return with_empty(float_reducer<false>(op), std::numeric_limits<T>::lowest());
  } else {
    return with_empty({fold_maxima<T>}, std::numeric_limits<T>::lowest());
  }
}

template <class T, class Operator>
Reducer total([[maybe_unused]] const Operator& op) {
  if constexpr (std::is_same_v<T, float>) {
    return float_reducer<true>(op);
  } else {
    return {fold_sums<T>};
  }
}

struct Pool {
  WindowAttributes attributes;
  bool global = false;
  bool averages = false;
  bool counts_padding = false;
  bool counts_overhang = false;  // with the padding, the part of a last window that `ceil_mode` puts past it

  Status read(const Setup& op) {
    if (global) return {};
    TRY(attributes.read(op));
    REQUIRE(!attributes.kernel.empty(), "attribute 'kernel_shape' is missing");
    attributes.pooling = true;
    attributes.ceil_mode = is_one(op, "ceil_mode");
    return {};
  }

  // The spatial axes start at `first`.
  Status place(const Shape& input, int first, Window& window, Shape& output) const {
    REQUIRE(input.rank() >= 3, "the input needs a batch, channels and at least one more axis");
    const Shape spatial = input.slice(first, first + input.rank() - 2);
    output = input;
    if (global) {
      for (int axis = 0; axis < spatial.rank(); ++axis) output[first + axis] = 1;
      new (&window) Window;
      window.input.push(spatial.count());
      window.kernel.push(spatial.count());
      window.strides.push(1);
      window.dilations.push(1);
      window.pads_before.push(0);
      window.pads_after.push(0);
      window.output.push(1);
      return {};
    }
    TRY(attributes.place(spatial, Shape(attributes.kernel), window));
    for (int axis = 0; axis < spatial.rank(); ++axis) output[first + axis] = window.output[axis];
    return {};
  }

  void reduce_axis(Workers workers, const Reducer& reducer, const Window& window, int axis, int64_t outer,
                   int64_t inner, int64_t size, const char* from, char* to) const {
    const int64_t length = window.input[axis];
    const int64_t outputs = window.output[axis];
    const int64_t stride = window.strides[axis];
    // A task is a part of one line of outputs, or several whole lines.
    const int64_t rows = max(4 * kElementGrain / inner / max(window.kernel[axis], 1), 1);
    const int64_t parts = ceil_div(outputs, rows);
    const int64_t most_lines = max(rows / outputs, 1);
    workers.run(ceil_div(outer, most_lines) * parts, [&](int64_t task, int) {
      const int64_t line = task / parts * most_lines;
      const int64_t lines = min(most_lines, outer - line);
      const int64_t end = min((task % parts + 1) * rows, outputs);
      for (int64_t position = task % parts * rows, run = 1; position < end; position += run) {
        const Taps taps = taps_within(window, axis, position, 0, length);
        char* y = to + (line * outputs + position) * inner * size;
        // The windows that reach no padding differ only in where they start.
        run = taps.count < max(window.kernel[axis], 1)
                  ? 1
                  : min((length - taps.first - window.extent(axis)) / stride + 1, end - position);
        Fold fold{from + (line * length + taps.first) * inner * size,
                  y,
                  run * inner,
                  taps.count,
                  window.dilations[axis] * inner,
                  1,
                  lines,
                  length * inner,
                  outputs * inner};
        if (averages) fold.scale = 1 / static_cast<double>(divisor(window, axis, position, taps.count));
        const bool line_by_line = taps.count == 0 || (run > 1 && stride > 1);
        if (line_by_line)
          fold = {fold.x, y, inner, fold.taps, fold.tap_step, fold.scale, run, stride * inner, inner};
        // Windows that divide their lines evenly go on into the next line at the same pace.
        const bool joins = line_by_line && taps.count > 0 && run == outputs && length == outputs * stride;
        if (joins) fold.rows *= lines;
        for (int64_t left = line_by_line && !joins ? lines : 1; left > 0; --left) {
          if (taps.count == 0) {
            fill(fold.y, inner, &reducer.empty, size);
          } else {
            (fold.count == 1 ? reducer.fold_singles : reducer.fold)(fold);
          }
          fold.x = static_cast<const char*>(fold.x) + length * inner * size;
          fold.y = static_cast<char*>(fold.y) + outputs * inner * size;
        }
      }
    });
  }

  // Of an average, whose window has this many taps inside the input.
  int64_t divisor(const Window& window, int axis, int64_t position, int64_t taps) const {
    if (!counts_padding) return taps;
    if (counts_overhang) return window.kernel[axis];
    return taps_within(window, axis, position, -window.pads_before[axis],
                       window.input[axis] + window.pads_after[axis])
        .count;
  }

  Status run(Call& call, const Reducer& reducer, const Tensor& x) const {
    const bool channels_last = call.node().fusion.channels_last_input;
    Window window;
    Shape output;
    TRY(place(x.shape(), channels_last ? 1 : 2, window, output));
    TRY(call.allocate(0, output));
    if (output.count() == 0) return {};
    const auto size = static_cast<int64_t>(size_of(x.type()));
    const char* from = x.data();
    int64_t outer = x.shape().count(0, channels_last ? 1 : 2);
    for (int axis = 0; axis < window.rank(); outer *= window.output[axis++]) {
      const int64_t inner = window.input.count(axis + 1) * (channels_last ? x.shape().back() : 1);
      const Shape part{outer, window.output[axis], inner, size};
      char* to = call.out().data();
      TRY(part.check());
      if (axis + 1 < window.rank()) TRY(call.scratch(part.count(), to));
      if (inner > 0) reduce_axis(call.workers(), reducer, window, axis, outer, inner, size, from, to);
      from = to;
    }
    return {};
  }

  Status bind(Setup& op, const Reducer& reducer) {
    TRY(read(op));
    return op.bind([pool = *this, reducer](Call& call) { return pool.run(call, reducer, call.in(0)); });
  }

  // The p-th root of the sum of the p-th powers.
  template <class T, class Operator>
  Status bind_norm(Operator& op) {
    TRY(read(op));
    const float p =
        op.opset() < 2 ? op.node().get_float("p", 2) : static_cast<float>(op.node().get_int("p", 2));
    REQUIRE(p > 0, "attribute 'p' must be positive");
    return op.bind([pool = *this, reducer = total<T>(op), p](Call& call) -> Status {
      const UnaryRow power =
          unary_row<T>([](T x, double over, double under) { return std::pow(std::abs(x), over / under); });
      Tensor powers;
      TRY(powers.allocate(call.run().memory, dtype_of<T>, call.in(0).shape()));
      map_unary(call.workers(), {power, {p, 1}}, call.in(0), powers);
      TRY(pool.run(call, reducer, powers));
      map_unary(call.workers(), {power, {1, p}}, call.out(), call.out());
      return {};
    });
  }

  // MaxPool's second output: where each window first has its maximum.
  Status locate_maxima(Call& call, bool column_major) const {
    const Tensor& x = call.in(0);
    Window window;
    Shape output;
    TRY(place(x.shape(), 2, window, output));
    TRY(call.allocate(1, output));
    const size_t size = size_of(x.type());
    Pacer pacer(call.workers());
    for (int64_t index = 0; index < output.count() && !pacer.stop(window.kernel.count()); ++index) {
      const Shape at = position_of(index, output);
      const int64_t plane = (at[0] * output[1] + at[1]) * window.input.count();
      Shape first;
      Shape counts;
      for (int axis = 0; axis < window.rank(); ++axis) {
        const Taps taps = taps_within(window, axis, at[axis + 2], 0, window.input[axis]);
        first.push(taps.first);
        counts.push(taps.count);
      }
      int64_t found = -1;
      for (int64_t tap = 0; tap < counts.count() && found < 0; ++tap) {
        const Shape within = position_of(tap, counts);
        int64_t by_rows = 0;
        int64_t by_columns = 0;
        for (int axis = 0; axis < window.rank(); ++axis) {
          const int64_t source = first[axis] + within[axis] * window.dilations[axis];
          by_rows = by_rows * window.input[axis] + source;
          by_columns += source * window.input.count(0, axis);
        }
        // The two zeros are equal, though their bytes differ.
        const bool tied = is_real(x.type()) && real_at(x, plane + by_rows) == real_at(call.out(), index);
        if (tied || __builtin_memcmp(x.data() + (plane + by_rows) * size, call.out().data() + index * size,
                                     size) == 0) {
          found = plane + (column_major ? by_columns : by_rows);
        }
      }
      call.out(1).data<int64_t>()[index] = found;
    }
    return {};
  }
};

constexpr Pool kGlobal{.attributes = {}, .global = true};

}  // namespace

WHITTLE_OPERATOR(onnx, MaxPool, 1, "~T:T|l", kTakesChannelsLast | kCostly) {
  const bool column_major = op.flag("storage_order");
  return op.dispatch(kFloats + Types<int8_t, uint8_t>{}, [&]<class T>() -> Status {
    Pool pool;
    if (op.output_count() == 1 || op.node().outputs[1]->uses == 0) return pool.bind(op, maximum<T>(op));
    if (!CC_OPTIONAL(ops_pool, "MaxPool<indices>")) return op.refuse(Code::not_in_package, "indices");
    TRY(pool.read(op));
    return op.bind([=, reducer = maximum<T>(op)](Call& call) -> Status {
      TRY(pool.run(call, reducer, call.in(0)));
      return pool.locate_maxima(call, column_major);
    });
  });
}

WHITTLE_OPERATOR(onnx, AveragePool, 1, "~T:T", kTakesChannelsLast | kCostly) {
  Pool pool{.attributes = {},
            .averages = true,
            .counts_padding = op.flag("count_include_pad"),
            .counts_overhang = op.opset() < 19};
  return op.dispatch(kFloats, [&]<class T>() { return pool.bind(op, total<T>(op)); });
}

WHITTLE_OPERATOR(onnx, LpPool, 1, "~T:T", kTakesChannelsLast | kCostly) {
  return op.dispatch(kFloats, [&]<class T>() { return Pool().bind_norm<T>(op); });
}

WHITTLE_OPERATOR(onnx, GlobalMaxPool, 1, "~T:T", kTakesChannelsLast) {
  return op.dispatch(kFloats, [&]<class T>() { return Pool(kGlobal).bind(op, maximum<T>(op)); });
}

WHITTLE_OPERATOR(onnx, GlobalAveragePool, 1, "~T:T", kTakesChannelsLast) {
  Pool pool{.attributes = {}, .global = true, .averages = true};
  // The mean of no pixels is NaN, as in ReduceMean.
  return op.dispatch(kFloats, [&]<class T>() {
    return pool.bind(op, with_empty(total<T>(op), std::numeric_limits<T>::quiet_NaN()));
  });
}

WHITTLE_OPERATOR(onnx, GlobalLpPool, 1, "~T:T", kTakesChannelsLast) {
  return op.dispatch(kFloats, [&]<class T>() { return Pool(kGlobal).bind_norm<T>(op); });
}

}  // namespace whittle
