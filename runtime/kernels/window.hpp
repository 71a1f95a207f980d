#pragma once

#include "base/shape.hpp"

namespace whittle {

// A sliding window placed on one input. Each member has one entry for each spatial axis.
struct Window {
  Shape input;
  Shape kernel;
  Shape strides;
  Shape dilations;
  // A negative pad removes elements.
  Shape pads_before;
  Shape pads_after;
  Shape output;

  int rank() const { return input.rank(); }
  // The input elements that the kernel spans along an axis.
  int64_t extent(int axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
  bool padded() const {
    bool any = false;
    for (int axis = 0; axis < rank(); ++axis) any |= pads_before[axis] != 0 || pads_after[axis] != 0;
    return any;
  }
};

// The permutations between [batch, channels, spatial...] and [batch, spatial..., channels].
inline Shape to_channels_last(int rank) {
  Shape permutation{0};
  for (int axis = 2; axis < rank; ++axis) permutation.push(axis);
  permutation.push(1);
  return permutation;
}

inline Shape to_channels_first(int rank) {
  Shape permutation{0, rank - 1};
  for (int axis = 1; axis < rank - 1; ++axis) permutation.push(axis);
  return permutation;
}

}  // namespace whittle
