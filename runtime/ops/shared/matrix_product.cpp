#include "ops/shared/matrix_product.hpp"

namespace whittle {

Status ProductLayout::plan(const Shape& left, const Shape& right, bool transposed) {
  const bool column_vector = right.rank() == 1;
  rows = left.back(1);
  depth = left.back();
  columns = right.back(transposed || column_vector ? 1 : 0);
  REQUIRE(left.rank() > 0 && right.rank() > 0 && depth == right.back(transposed || column_vector ? 0 : 1),
          "cannot multiply shapes %s and %s", left.text().chars, right.text().chars);
  const Shape left_batch = left.slice(0, max(left.rank() - 2, 0));
  const Shape right_batch = right.slice(0, max(right.rank() - 2, 0));
  TRY(broadcast(left_batch, right_batch, batch));
  output = batch;
  if (left.rank() > 1) output.push(rows);
  if (!column_vector) output.push(columns);
  if (right_batch.count() == 1) {
    // If the whole batch shares one right matrix, the left matrices are stacked as the rows of a single
    // product.
    rows *= batch.count();
    batch = {};
  }
  left_strides = broadcast_strides(left_batch, batch.rank());
  right_strides = broadcast_strides(right_batch, batch.rank());
  return {};
}

Product ProductLayout::first(const float* left, float* out) const {
  return {.rows = rows,
          .columns = columns,
          .depth = depth,
          .left = left,
          .left_stride = depth,
          .out = out,
          .out_stride = columns};
}

// The threads share out the matrices if there are several, and the one product otherwise.
Status multiply_batch(Call& call, const Gemm& gemm, const ProductLayout& layout, const Product& first,
                      const float* right, bool transposed) {
  if (layout.output.count() == 0) return {};
  const int64_t count = layout.batch.count();
  const int64_t depth = layout.depth;
  const int64_t columns = layout.columns;
  const int64_t packed_size = gemm.packed_size(depth, columns);
  float* scratch = nullptr;
  TRY(call.scratch(packed_size * (count > 1 ? call.workers().count() : 1), scratch));
  call.workers().run(count, [&](int64_t index, int worker) {
    const Shape position = position_of(index, layout.batch);
    float* packed = scratch + worker * packed_size;
    gemm.pack(right + offset_of(position, layout.right_strides) * depth * columns, depth, columns,
              transposed ? 1 : columns, transposed ? depth : 1, packed);
    Product product = first;
    product.packed_right = packed;
    product.left += offset_of(position, layout.left_strides) * layout.rows * depth;
    product.out += index * layout.rows * columns;
    gemm.multiply(count > 1 ? call.workers().alone() : call.workers(), product);
  });
  return {};
}

}  // namespace whittle
