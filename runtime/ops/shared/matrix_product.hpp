// numpy's matmul, for the operators that multiply batches of matrices.
#pragma once

#include "kernels/gemm.hpp"
#include "ops/framework/call.hpp"

namespace whittle {

struct ProductLayout {
  int64_t rows;
  int64_t depth;
  int64_t columns;
  Shape batch;
  // In matrices, for each axis of `batch`.
  Shape left_strides;
  Shape right_strides;
  Shape output;

  // If `transposed`, the right operand's last two axes are swapped first.
  Status plan(const Shape& left, const Shape& right, bool transposed);
  // The first product of the batch, still without its right operand.
  Product first(const float* left, float* out) const;
};

// Packs each matrix of `right` and multiplies by it.
Status multiply_batch(Call& call, const Gemm& gemm, const ProductLayout& layout, const Product& first,
                      const float* right, bool transposed);

}  // namespace whittle
