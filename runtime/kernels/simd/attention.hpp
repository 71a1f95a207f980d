// Attention's two products for one query, on keys and values as they lie in a cache.
#pragma once

#include "kernels/simd/dispatch.hpp"

namespace whittle {

// `count` keys or values of `size` floats.
struct CachedRows {
  const float* first;
  int64_t stride;
  int64_t count;
  int64_t size;
  // The memory that will be needed next. With each row, `ahead_step` bytes of it are requested.
  const char* ahead;
  int64_t ahead_step;
};

template <Isa Target>
struct AttentionKernels {
  // Writes the query's product with each key.
  static void score(const float* query, const CachedRows& keys, float* scores);
  // Adds each value, times its weight, to `result`.
  static void mix(const float* weights, const CachedRows& values, float* result);
};

}  // namespace whittle
