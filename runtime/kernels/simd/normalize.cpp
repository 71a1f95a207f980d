// Kernels that reduce a row and then rescale it.
#include "kernels/simd/normalize.hpp"

#include "kernels/simd/math.hpp"

namespace whittle {
namespace {

// The sum of `term(element)`, where `term(neutral)` is 0. Four chains hide the latency of an addition.
template <class Term>
WHITTLE_INLINE float sum_terms(const float* x, size_t count, float neutral, Term term) {
  constexpr size_t kChains = 4;
  Floats sums[kChains] = {splat(0), splat(0), splat(0), splat(0)};
  for (; count >= kChains * kLanes; count -= kChains * kLanes, x += kChains * kLanes) {
    WHITTLE_UNROLL for (size_t chain = 0; chain < kChains; ++chain) sums[chain] +=
        term(load(x + chain * kLanes));
  }
  Floats sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  for (; count >= kLanes; count -= kLanes, x += kLanes) sum += term(load(x));
  return sum_of_lanes(sum) + (count > 0 ? sum_of_lanes(term(load_some(x, count, neutral))) : 0);
}

}  // namespace

template <Isa Target>
float NormKernels<Target>::sum(const float* x, size_t count) {
  return sum_terms(x, count, 0, [](Floats element) { return element; });
}

template <Isa Target>
float NormKernels<Target>::sum_of_squares(const float* x, size_t count) {
  return sum_terms(x, count, 0, [](Floats element) { return element * element; });
}

template <Isa Target>
bool NormKernels<Target>::masked_softmax(const float* x, float scale, const float* mask, float* y,
                                         size_t count) {
  const size_t whole = count / kLanes * kLanes;
  const size_t rest = count - whole;
  // The lanes past the end hold minus infinity, which is never the largest and weighs nothing.
  float last[kLanes];
  store(splat(-kInfinity), last);
  for (size_t i = 0; i < rest; ++i) last[i] = x[whole + i] * scale + (mask != nullptr ? mask[whole + i] : 0);

  Floats largest = load(last);
  for (size_t i = 0; i < whole; i += kLanes) {
    Floats score = load(x + i) * splat(scale);
    if (mask != nullptr) score += load(mask + i);
    store(score, y + i);
    largest = hn::Max(largest, score);
  }
  largest = splat(max_of_lanes(largest));

  // A single running sum loses digits over a long row, so each stretch of the row is summed by itself.
  constexpr size_t kStretch = 256 * kLanes;
  Floats total = splat(0.0F);
  for (size_t start = 0, length = 0; start < count; start += length) {
    float* const scores = start < whole ? y + start : last;
    length = start < whole ? min(whole - start, kStretch) : kLanes;
    Floats part = splat(0.0F);
    for (size_t i = 0; i < length; i += kLanes) {
      const Floats weight = exp_of_negative(load(scores + i) - largest);
      store(weight, scores + i);
      part += weight;
    }
    total += part;
  }

  const float inverse = 1 / sum_of_lanes(total);
  for (size_t i = 0; i < whole; i += kLanes) store(load(y + i) * splat(inverse), y + i);
  for (size_t i = 0; i < rest; ++i) y[whole + i] = last[i] * inverse;
  return !__builtin_isnan(inverse);
}

template <Isa Target>
void NormKernels<Target>::softmax(const float* x, float* y, size_t count) {
  masked_softmax(x, 1, nullptr, y, count);
}

template <Isa Target>
void NormKernels<Target>::log_softmax(const float* x, float* y, size_t count) {
  const size_t whole = count / kLanes * kLanes;
  const Floats last = load_some(x + whole, count - whole, -kInfinity);
  Floats largest = last;
  for (size_t i = 0; i < whole; i += kLanes) largest = hn::Max(largest, load(x + i));
  largest = splat(max_of_lanes(largest));
  constexpr size_t kStretch = 1024;
  double total = 0;
  for (size_t start = 0; start < count; start += kStretch) {
    total += sum_terms(x + start, min(count - start, kStretch), -kInfinity,
                       [&](Floats element) { return exp_of_negative(element - largest); });
  }
  const Floats logarithm = splat(static_cast<float>(__builtin_log(total)));
  for (size_t i = 0; i < whole; i += kLanes) store(load(x + i) - largest - logarithm, y + i);
  store_some(last - largest - logarithm, y + whole, count - whole);
}

template <Isa Target>
void NormKernels<Target>::softmax_columns(const float* x, float* y, size_t count, size_t length,
                                          size_t step) {
  const size_t end = length * step;
  for (size_t column = 0; column < count; column += kLanes) {
    // The last vector overlaps the one before, and writes the same numbers there.
    const size_t first = min(column, count - kLanes);
    Floats largest = splat(-kInfinity);
    for (size_t i = first; i < end; i += step) largest = hn::Max(largest, load(x + i));
    Floats total = splat(0);
    for (size_t i = first; i < end; i += step) {
      const Floats weight = exp_of_negative(load(x + i) - largest);
      store(weight, y + i);
      total += weight;
    }
    const Floats inverse = splat(1) / total;
    for (size_t i = first; i < end; i += step) store(load(y + i) * inverse, y + i);
  }
}

template <Isa Target>
void NormKernels<Target>::local_response(const Response<float>& response) {
  const Response<float> row = response;
  for (int64_t at = 0; at < row.count; at += kLanes) {
    const size_t lanes = min<int64_t>(row.count - at, kLanes);
    const auto read = [&](const float* from) {
      return lanes == kLanes ? load(from) : load_some(from, lanes);
    };
    Floats squares = splat(0);
    for (int64_t tap = 0; tap < row.taps; ++tap) {
      const Floats neighbour = read(row.neighbours + tap * row.step + at);
      squares = hn::MulAdd(neighbour, neighbour, squares);
    }
    const Floats root = hn::Sqrt(hn::MulAdd(squares, splat(row.weight), splat(row.bias)));
    const Floats result = read(row.x + at) / (root * hn::Sqrt(root));
    lanes == kLanes ? store(result, row.y + at) : store_some(result, row.y + at, lanes);
  }
}

template <Isa Target>
void NormKernels<Target>::layer_norm(const float* x, const float* scale, const float* bias, float epsilon,
                                     float* y, size_t count, float* statistics) {
  // This takes two sweeps, since the mean of squares minus the squared mean would lose digits to
  // cancellation.
  const float mean = sum(x, count) / static_cast<float>(count);
  const float squares = sum_terms(x, count, mean, [&](Floats element) {
    const Floats centred = element - splat(mean);
    return centred * centred;
  });
  const float inverse = 1 / __builtin_sqrtf(squares / static_cast<float>(count) + epsilon);
  statistics[0] = mean;
  statistics[1] = inverse;
  size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    const Floats normal = (load(x + i) - splat(mean)) * splat(inverse);
    store(hn::MulAdd(normal, load(scale + i), bias != nullptr ? load(bias + i) : splat(0)), y + i);
  }
  for (; i < count; ++i) y[i] = (x[i] - mean) * inverse * scale[i] + (bias != nullptr ? bias[i] : 0);
}

template struct NormKernels<kTarget>;

}  // namespace whittle
