#include "kernels/simd/attention.hpp"

#include "kernels/simd/vectors.hpp"

namespace whittle {
namespace {

WHITTLE_INLINE void prefetch_bytes(const char* from, int64_t count) {
  for (int64_t at = 0; at < count; at += kCacheLine) __builtin_prefetch(from + at, 0, 2);
}

// Handles `Vectors` vectors of each value, from `column` on.
template <int Vectors>
WHITTLE_INLINE void mix_columns(const float* weights, const CachedRows& values, int64_t column,
                                float* result) {
  Floats sums[Vectors];
  WHITTLE_UNROLL for (int at = 0; at < Vectors; ++at) sums[at] = load(result + column + at * kLanes);
  const float* value = values.first + column;
  const int64_t step = column == 0 ? values.ahead_step : 0;
  for (int64_t row = 0; row < values.count; ++row, value += values.stride) {
    prefetch_bytes(values.ahead + row * step, step);
    WHITTLE_UNROLL for (int at = 0; at < Vectors; ++at) sums[at] =
        hn::MulAdd(splat(weights[row]), load(value + at * kLanes), sums[at]);
  }
  WHITTLE_UNROLL for (int at = 0; at < Vectors; ++at) store(sums[at], result + column + at * kLanes);
}

}  // namespace

template <Isa Target>
void AttentionKernels<Target>::score(const float* query, const CachedRows& keys, float* scores) {
  // Past the last key, that one is repeated.
  constexpr int kKeys = 4;
  const int64_t size = keys.size;
  const int64_t whole = size / kLanes * kLanes;
  for (int64_t row = 0; row < keys.count; row += kKeys) {
    prefetch_bytes(keys.ahead + row * keys.ahead_step, kKeys * keys.ahead_step);
    const int64_t last = keys.count - 1;
    const float* key[kKeys];
    Floats sums[kKeys];
    WHITTLE_UNROLL for (int at = 0; at < kKeys; ++at) {
      key[at] = keys.first + min(row + at, last) * keys.stride;
      sums[at] = splat(0);
    }
    for (int64_t k = 0; k < whole; k += kLanes) {
      WHITTLE_UNROLL for (int at = 0; at < kKeys; ++at) sums[at] =
          hn::MulAdd(load(query + k), load(key[at] + k), sums[at]);
    }
    WHITTLE_UNROLL for (int at = 0; at < kKeys; ++at) scores[min(row + at, last)] = sum_of_lanes(sums[at]);
  }
  for (int64_t k = whole; k < size; ++k) {
    for (int64_t row = 0; row < keys.count; ++row)
      scores[row] += query[k] * keys.first[row * keys.stride + k];
  }
}

template <Isa Target>
void AttentionKernels<Target>::mix(const float* weights, const CachedRows& values, float* result) {
  // Heads commonly have a multiple of 64 numbers.
  constexpr int kVectors = min(64 / kLanes, 8);
  int64_t column = 0;
  for (; column + int64_t{kVectors} * kLanes <= values.size; column += int64_t{kVectors} * kLanes)
    mix_columns<kVectors>(weights, values, column, result);
  for (; column + kLanes <= values.size; column += kLanes) mix_columns<1>(weights, values, column, result);
  for (; column < values.size; ++column) {
    for (int64_t row = 0; row < values.count; ++row)
      result[column] += weights[row] * values.first[row * values.stride + column];
  }
}

template struct AttentionKernels<kTarget>;

}  // namespace whittle
