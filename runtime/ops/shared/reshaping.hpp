// What Reshape and Transpose make of their operands, for the operators that stand for them too.
#pragma once

#include "kernels/permute.hpp"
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

// The same, which also checks the count.
inline Status read_whole_target(const Call& call, size_t input, const Shape& from, bool allow_zero,
                                Shape& shape) {
  TRY(read_target(call, input, from, allow_zero, shape));
  return Tensor(DType::f32, from, nullptr).reshape(shape);
}

// The axes as the file counts them, of a tensor that is stored channels last.
inline Status view_image(const Shape& stored, View& view) {
  REQUIRE(stored.rank() >= 3, "an image needs a batch, channels and at least one more axis");
  view = View::dense(stored).permuted(to_channels_first(stored.rank()));
  return {};
}

// For a Reshape whose result has the rank of the node's first input, and like that is stored channels last.
inline Status read_image_target(const Call& call, size_t input, const Shape& from, bool allow_zero,
                                Shape& stored, View& view) {
  TRY(read_whole_target(call, input, from, allow_zero, stored));
  REQUIRE(stored.rank() == call.in(0).rank(), "a target must list %d numbers", call.in(0).rank());
  stored = permuted(stored, to_channels_last(stored.rank()));
  return view_image(stored, view);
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
