// Pooling. A maximum or sum over a window can be taken along one axis after another, so one loop over [outer,
// length, inner] serves every rank and both layouts, and combines whole rows at a time.
#include <cmath>
#include <limits>

#include "kernels/elementwise.hpp"
#include "kernels/simd/rows.hpp"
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
  BinaryRow combine;
  // Combines `count` elements that are `step` apart into `y`, for rows of one element.
  void (*fold)(const void* x, int64_t step, int64_t count, void* y);
  // Set for an average: multiplies a row.
  void (*scale)(void* y, int64_t count, double factor) = nullptr;
  // The bits of the result for a window that holds only padding.
  int64_t empty = 0;
};

template <class T, class Function>
Reducer make_reducer(BinaryRow row, Function /*function*/, T empty) {
  Reducer reducer{row, [](const void* x, int64_t step, int64_t count, void* y) {
                    T result = *static_cast<const T*>(x);
                    for (int64_t i = 1; i < count; ++i)
                      result = Function{}(result, static_cast<const T*>(x)[i * step]);
                    *static_cast<T*>(y) = result;
                  }};
  copy_bytes(&reducer.empty, &empty, sizeof(T));
  return reducer;
}

template <class T>
Reducer maximum([[maybe_unused]] Isa isa) {
  constexpr auto kLarger = [](T a, T b) { return max(a, b); };
  if constexpr (std::is_same_v<T, float>) {
    return make_reducer<T>(WHITTLE_SIMD(isa, RowKernels, larger), kLarger, std::numeric_limits<T>::lowest());
  } else {
    return make_reducer<T>(binary_row<T>(kLarger), kLarger, std::numeric_limits<T>::lowest());
  }
}

template <class T>
Reducer total([[maybe_unused]] Isa isa) {
  constexpr auto kAdd = [](T a, T b) { return a + b; };
  if constexpr (std::is_same_v<T, float>) {
    return make_reducer<T>(WHITTLE_SIMD(isa, RowKernels, add), kAdd, 0);
  } else {
    return make_reducer<T>(binary_row<T>(kAdd), kAdd, 0);
  }
}

template <class T>
Reducer average(Isa isa) {
  Reducer reducer = total<T>(isa);
  reducer.scale = [](void* y, int64_t count, double factor) {
    for (T& element : Span(static_cast<T*>(y), count)) element *= static_cast<T>(factor);
  };
  return reducer;
}

struct Pool {
  WindowAttributes attributes;
  bool global = false;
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
      const Shape one{1};
      window = {{spatial.count()}, {spatial.count()}, one, one, {0}, {0}, one};
      return {};
    }
    TRY(attributes.place(spatial, Shape(attributes.kernel), window));
    for (int axis = 0; axis < spatial.rank(); ++axis) output[first + axis] = window.output[axis];
    return {};
  }

  void reduce_axis(Workers workers, const Reducer& reducer, const Window& window, int axis, int64_t outer,
                   int64_t inner, int64_t size, const char* from, char* to) const {
    const int64_t length = window.input[axis];
    const int64_t step = window.dilations[axis] * inner * size;
    const int64_t grain = kElementGrain / inner / max(window.kernel[axis], 1);
    workers.run_ranges(outer * window.output[axis], grain, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        const int64_t position = row % window.output[axis];
        Taps taps = taps_within(window, axis, position, 0, length);
        char* y = to + row * inner * size;
        if (taps.count == 0) {
          fill(y, inner, &reducer.empty, size);
          // The mean of no pixels is NaN, as in ReduceMean. Multiplying the 0 by infinity gives that.
          if (global && reducer.scale != nullptr) reducer.scale(y, inner, kInfinity);
          continue;
        }
        const char* x = from + (row / window.output[axis] * length + taps.first) * inner * size;
        if (inner == 1) {
          reducer.fold(x, window.dilations[axis], taps.count, y);
        } else {
          if (taps.count == 1) copy_bytes(y, x, inner * size);
          for (int64_t tap = 1; tap < taps.count; ++tap)
            reducer.combine(tap == 1 ? x : y, 1, x + tap * step, 1, y, inner);
        }
        if (reducer.scale == nullptr) continue;
        if (counts_padding)
          taps = taps_within(window, axis, position, -window.pads_before[axis],
                             length + window.pads_after[axis]);
        if (counts_padding && counts_overhang) taps.count = window.kernel[axis];
        reducer.scale(y, inner, 1 / static_cast<double>(taps.count));
      }
    });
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
  template <class T>
  Status bind_norm(Setup& op) {
    TRY(read(op));
    const float p =
        op.opset() < 2 ? op.node().get_float("p", 2) : static_cast<float>(op.node().get_int("p", 2));
    REQUIRE(p > 0, "attribute 'p' must be positive");
    return op.bind([pool = *this, reducer = total<T>(op.isa()), p](Call& call) -> Status {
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
    if (op.output_count() == 1 || op.node().outputs[1]->uses == 0) return pool.bind(op, maximum<T>(op.isa()));
    if (!CC_OPTIONAL(ops_pool, "MaxPool<indices>")) return op.refuse(Code::not_in_package, "indices");
    TRY(pool.read(op));
    return op.bind([=, reducer = maximum<T>(op.isa())](Call& call) -> Status {
      TRY(pool.run(call, reducer, call.in(0)));
      return pool.locate_maxima(call, column_major);
    });
  });
}

WHITTLE_OPERATOR(onnx, AveragePool, 1, "~T:T", kTakesChannelsLast | kCostly) {
  Pool pool{
      .attributes = {}, .counts_padding = op.flag("count_include_pad"), .counts_overhang = op.opset() < 19};
  return op.dispatch(kFloats, [&]<class T>() { return pool.bind(op, average<T>(op.isa())); });
}

WHITTLE_OPERATOR(onnx, LpPool, 1, "~T:T", kCostly) {
  return op.dispatch(kFloats, [&]<class T>() { return Pool().bind_norm<T>(op); });
}

WHITTLE_OPERATOR(onnx, GlobalMaxPool, 1, "~T:T", kTakesChannelsLast) {
  return op.dispatch(kFloats, [&]<class T>() { return Pool(kGlobal).bind(op, maximum<T>(op.isa())); });
}

WHITTLE_OPERATOR(onnx, GlobalAveragePool, 1, "~T:T", kTakesChannelsLast) {
  return op.dispatch(kFloats, [&]<class T>() { return Pool(kGlobal).bind(op, average<T>(op.isa())); });
}

WHITTLE_OPERATOR(onnx, GlobalLpPool, 1, "~T:T") {
  return op.dispatch(kFloats, [&]<class T>() { return Pool(kGlobal).bind_norm<T>(op); });
}

}  // namespace whittle
