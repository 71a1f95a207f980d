#include "ops/shared/indices.hpp"

#include <cinttypes>

#include "kernels/strided.hpp"

namespace whittle {
namespace {

Status check_index(int64_t index, int64_t size) {
  REQUIRE(index >= -size && index < size, "index %" PRId64 " is out of range for size %" PRId64, index, size);
  return {};
}

}  // namespace

Status check_indices(const Tensor& indices, int64_t size) {
  for (int64_t at = 0, count = indices.count(); at < count; ++at) TRY(check_index(indices.index(at), size));
  return {};
}

Status for_each_element_index(Workers workers, const Shape& data, const Tensor& indices, int64_t axis,
                              VisitIndexed visit) {
  int along = 0;
  TRY(resolve_axis(axis, data.rank(), along));
  bool fits = indices.rank() == data.rank();
  for (int other = 0; fits && other < data.rank(); ++other)
    fits = other == along || indices.dim(other) <= data[other];
  REQUIRE(fits, "indices of shape %s do not fit data of shape %s", indices.shape().text().chars,
          data.text().chars);
  TRY(check_indices(indices, data[along]));
  Shape strides[] = {indices.shape().strides(), data.strides()};
  const int64_t stride = strides[1][along];
  strides[1][along] = 0;
  for_each_row(workers, indices.shape(), {strides, 2}, [&](const Row& row) {
    for (int64_t i = 0, at = row.start[0]; i < row.count; ++i, ++at) {
      visit(at, row.start[1] + i * row.step[1] + from_start(indices.index(at), data[along]) * stride);
    }
  });
  return {};
}

Status TupleIndices::check(int64_t batch_rank) {
  const Shape& given = indices_.shape();
  bool fits = batch_rank >= 0 && batch_rank < given.rank() && batch_rank + given.back() <= data_.rank();
  for (int axis = 0; fits && axis < batch_rank; ++axis) fits = given[axis] == data_[axis];
  REQUIRE(fits, "indices of shape %s do not fit data of shape %s", given.text().chars, data_.text().chars);
  batch_rank_ = static_cast<int>(batch_rank);
  length_ = static_cast<int>(given.back());
  for (int64_t at = 0, count = indices_.count(); at < count; ++at) {
    TRY(check_index(indices_.index(at), data_[batch_rank_ + static_cast<int>(at % length_)]));
  }
  shape_ = given.slice(0, given.rank() - 1);
  shape_.append(data_.slice(batch_rank_ + length_, data_.rank()));
  return shape_.check();
}

void TupleIndices::for_each(Workers workers, VisitIndexed visit) const {
  if (shape_.count() == 0) return;
  const int64_t slice = slice_count();
  const int64_t per_batch = indices_.shape().count(batch_rank_, indices_.rank() - 1);
  workers.run_ranges(shape_.count() / slice, ceil_div(kElementGrain, slice), [&](int64_t begin, int64_t end) {
    for (int64_t tuple = begin; tuple < end; ++tuple) {
      int64_t position = tuple / per_batch;
      for (int part = 0; part < length_; ++part) {
        const int64_t size = data_[batch_rank_ + part];
        position = position * size + from_start(indices_.index(tuple * length_ + part), size);
      }
      visit(tuple, position * slice);
    }
  });
}

}  // namespace whittle
