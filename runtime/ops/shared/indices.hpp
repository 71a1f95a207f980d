// Indices that come from an i32 or i64 tensor, and so cannot be trusted.
#pragma once

#include "base/tensor.hpp"
#include "base/thread_pool.hpp"

namespace whittle {

// A negative index counts from the end.
inline int64_t from_start(int64_t index, int64_t size) { return index < 0 ? index + size : index; }

// Fails unless every index is in [-size, size).
Status check_indices(const Tensor& indices, int64_t size);

// Takes the number of an index or a tuple, and the offset of the element of the data that it selects.
using VisitIndexed = FunctionRef<void(int64_t at, int64_t offset)>;

// Each index selects the element of `data` at its own position, but with the index in place of `axis`.
Status for_each_element_index(Workers workers, const Shape& data, const Tensor& indices, int64_t axis,
                              VisitIndexed visit);

// The last axis of `indices` holds tuples, each of which selects a slice of `data`. Both start with
// `batch_rank` axes in common.
class TupleIndices {
 public:
  TupleIndices(const Shape& data, const Tensor& indices) : data_(data), indices_(indices) {}

  // Call this first.
  Status check(int64_t batch_rank);
  // The shape of all the selected slices together.
  const Shape& shape() const { return shape_; }
  int64_t slice_count() const { return data_.count(batch_rank_ + length_); }
  void for_each(Workers workers, VisitIndexed visit) const;

 private:
  const Shape& data_;
  const Tensor& indices_;
  Shape shape_;
  int batch_rank_ = 0;
  int length_ = 0;
};

}  // namespace whittle
