// The loop of rotary embeddings, which turns pairs of each head's elements by an angle.
#pragma once

#include "ops/framework/call.hpp"

namespace whittle {

struct Rotation {
  // [batch, heads, tokens, size], or [batch, tokens, heads * size].
  const Tensor& x;
  // These have rows of `pairs` elements.
  const Tensor& cosines;
  const Tensor& sines;
  int64_t heads;
  // The elements of a head after these pairs stay as they are.
  int64_t pairs;
  // A pair is two neighbours, and otherwise has one element in each half.
  bool interleaved;
};

// Allocates and fills the first output. `angles(sample, token)` is a row of the cosines and sines.
Status rotate(Call& call, const Rotation& rotation, FunctionRef<int64_t(int64_t, int64_t)> angles);

}  // namespace whittle
