// Loops over tensors with arbitrary strides. There is one copy of each, whatever the element types.
#pragma once

#include "base/shape.hpp"
#include "base/thread_pool.hpp"
#include "kernels/window.hpp"

namespace whittle {

inline constexpr int kMostOperands = 4;
// The elements in a task of a cheap loop: enough to hide the cost of handing it out.
inline constexpr int64_t kElementGrain = 16384;

// A run of positions along the innermost axis: where it starts in each operand and how it steps, in elements.
struct Row {
  int64_t start[kMostOperands];
  int64_t step[kMostOperands];
  int64_t count;
};

// Covers `shape` with rows, after merging the axes that every operand steps through evenly. `strides` has
// one entry for each operand.
void for_each_row(Workers workers, const Shape& shape, Span<const Shape> strides,
                  FunctionRef<void(const Row&)> visit);

// Copies a block of `shape` elements. Strides are in elements and may be zero or negative in the source.
void strided_copy(Workers workers, size_t element_size, const Shape& shape, const void* from,
                  const Shape& from_strides, void* to, const Shape& to_strides);

// Writes the dense tensor whose axis i is axis `permutation[i]` of the dense tensor `from`.
void transpose(Workers workers, size_t element_size, const Shape& from_shape, const Shape& permutation,
               const void* from, void* to);
// Turns dense images [batch, channels, spatial...] into [batch, spatial..., channels].
void interleave_channels(Workers workers, size_t element_size, const Shape& from_shape, const void* from,
                         void* to);
// Copies images [batch, spatial..., channels] into their padded form, whose padding is left as it is.
void copy_into_padding(Workers workers, size_t element_size, const Window& window, Shape shape,
                       const void* from, const Shape& from_strides, void* to, const Shape& to_strides);
Shape permuted(const Shape& shape, const Shape& permutation);

// Lays the listed slices of `from` end to end. Each has `size` bytes.
void pick_slices(const char* from, size_t size, Ints sources, char* to);

// Repeats one element.
void fill(void* to, int64_t count, const void* element, size_t element_size);

}  // namespace whittle
