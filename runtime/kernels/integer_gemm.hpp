// Exact 8-bit matrix products, for the integer and quantized forms of MatMul and Conv.
//
// The right operand is packed into panels of bytes, two vectors of i32 wide. A task decodes a block of the
// left operand's rows to i16, and multiplies it by one panel after another. Where the weights are
// small enough, AVX2 multiplies the rows' bytes in place instead.
#pragma once

#include "kernels/gemm.hpp"
#include "kernels/simd/integer_gemm.hpp"

namespace whittle {

struct IntegerProduct {
  int64_t columns = 0;
  int64_t depth = 0;
  const uint8_t* left = nullptr;
  const uint8_t* left_end = nullptr;
  // The rows of the left operand.
  Windows windows;
  // One for each row, or with a step of 0 one for all.
  const ByteCode* codes = nullptr;
  int64_t code_step = 0;
  const int8_t* packed_right = nullptr;
  IntegerOutput output = {};
  // Where in the output the product starts.
  int64_t first_row = 0;
  int64_t first_column = 0;
};

class IntegerGemm {
 public:
  // One of the panel kernels of IntegerGemmKernels, which says what the sums become.
  using Kernel = void (*)(const IntegerPanel& panel);

  IntegerGemm(Isa isa, Kernel kernel);

  // In bytes. A flag after the panels says whether they can be multiplied by undecoded bytes without
  // saturating.
  int64_t packed_size(int64_t depth, int64_t columns) const {
    return panels_size(depth, columns) + tile_.columns;
  }
  // Element (k, n) of the right operand is right[k * depth_stride + n * column_stride], and has the code
  // `code(n)`.
  void pack(const uint8_t* right, int64_t depth, int64_t columns, int64_t depth_stride, int64_t column_stride,
            FunctionRef<ByteCode(int64_t)> code, int8_t* packed) const;

  // The scratch memory that multiply() needs for each worker, in i16 elements.
  int64_t scratch_size(int64_t depth) const;
  void multiply(Workers workers, const IntegerProduct& product, int16_t* scratch) const;

 private:
  int64_t padded(int64_t depth) const { return round_up(max(depth, 1), tile_.depth_step); }
  int64_t most_rows(int64_t depth) const;
  int64_t panels_size(int64_t depth, int64_t columns) const {
    return (padded(depth) + 2) * round_up(columns, tile_.columns);
  }
  bool reads_in_place(const IntegerProduct& product) const;
  void decode(const IntegerProduct& product, int64_t first, int64_t count, int16_t* to) const;

  IntegerTile tile_;
  Kernel panel_;
};

}  // namespace whittle
