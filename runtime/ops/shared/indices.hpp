// Indices that come from a tensor, and so cannot be trusted.
#pragma once

#include <cinttypes>

#include "base/tensor.hpp"

namespace whittle {

// Fails unless the index is in [-size, size).
inline Status check_index(int64_t index, int64_t size) {
  REQUIRE(index >= -size && index < size, "index %" PRId64 " is out of range for size %" PRId64, index, size);
  return {};
}

// For all elements of an i32 or i64 tensor.
inline Status check_indices(const Tensor& indices, int64_t size) {
  for (int64_t at = 0, count = indices.count(); at < count; ++at) TRY(check_index(indices.index(at), size));
  return {};
}

// A negative index counts from the end.
inline int64_t from_start(int64_t index, int64_t size) { return index < 0 ? index + size : index; }

}  // namespace whittle
