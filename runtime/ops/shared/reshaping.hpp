// What Reshape and Transpose make of their operands, for the operators that stand for them too.
#pragma once

#include "ops/framework/call.hpp"

namespace whittle {

// Reads the input that is a Reshape's target, and fills in its zeros and its -1. The count may still be
// wrong.
WHITTLE_INLINE Status read_target(const Call& call, size_t input, const Shape& from, bool allow_zero,
                                  Shape& shape) {
  TRY(call.list(input, shape));
  int inferred = -1;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 0 && !allow_zero && axis < from.rank()) shape[axis] = from[axis];
    if (shape[axis] == -1 && inferred < 0) shape[inferred = axis] = 1;
  }
  if (inferred < 0) return {};
  const int64_t known = shape.count();
  shape[inferred] = known > 0 && from.count() % known == 0 ? from.count() / known : -1;
  REQUIRE(shape[inferred] >= 0, "cannot reshape %s to %s", from.text().chars, shape.text().chars);
  return {};
}

// Checks a Transpose's `perm`, and makes its axes non-negative. An empty one reverses the axes.
WHITTLE_INLINE Status read_order(Ints given, int rank, Shape& order) {
  REQUIRE(given.empty() || given.size() == static_cast<size_t>(rank), "'perm' does not fit rank %d", rank);
  uint32_t listed = 0;
  TRY(resolve_axes(given, rank, listed));
  for (int axis = 0; axis < rank; ++axis)
    order.push(given.empty() ? rank - 1 - axis : (given[axis] + rank) % rank);
  return {};
}

}  // namespace whittle
