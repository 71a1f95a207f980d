// Copies that change the order of a tensor's axes, a tile at a time. strided.hpp has smaller and slower ones.
#pragma once

#include "kernels/strided.hpp"

namespace whittle {

// How to find a tensor's elements in memory that holds them in any order of its axes.
struct View {
  Shape shape;
  Shape strides;

  static View dense(const Shape& shape) { return {shape, shape.strides()}; }
  View permuted(const Shape& permutation) const;
  // Takes on a shape with the same count, which is not 0. Returns false, and changes nothing, if no strides
  // can describe the result.
  bool reshape(const Shape& other);
  // Whether two views of one shape have each element at the same place.
  bool coincides(const View& other) const;
};

// The views have the same shape.
void tiled_copy(Workers workers, size_t element_size, const void* from, const View& from_view, void* to,
                const View& to_view);
// Like transpose().
void tiled_transpose(Workers workers, size_t element_size, const Shape& from_shape, const Shape& permutation,
                     const void* from, void* to);

}  // namespace whittle
