// Exact 8-bit matrix products, for the integer and quantized forms of MatMul and Conv.
//
// The right operand is packed into panels of bytes, two vectors of i32 wide. A task decodes a block of the
// left operand's rows to i16, and hands the sums of each panel to the caller while they are in the first
// level cache.
#pragma once

#include "kernels/gemm.hpp"
#include "kernels/simd/integer_blocks.hpp"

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
};

class IntegerGemm {
 public:
  explicit IntegerGemm(Isa isa);

  // In bytes.
  int64_t packed_size(int64_t depth, int64_t columns) const {
    return (round_up(depth, 2) + 2) * round_up(columns, panel_width_);
  }
  // Element (k, n) of the right operand is right[k * depth_stride + n * column_stride], and has the code
  // `code(n)`.
  void pack(const uint8_t* right, int64_t depth, int64_t columns, int64_t depth_stride, int64_t column_stride,
            FunctionRef<ByteCode(int64_t)> code, int8_t* packed) const;
  int64_t panel_width() const { return panel_width_; }

  // The scratch memory that multiply() needs for each worker.
  static int64_t scratch_size(int64_t depth);
  void multiply(Workers workers, const IntegerProduct& product, int16_t* scratch,
                FunctionRef<void(const IntegerSums&)> finish) const;

 private:
  void decode(const IntegerProduct& product, int64_t first, int64_t count, int16_t* to) const;

  void (*decode_rows_)(const ByteRows& rows);
  void (*panel_)(const IntegerPanel& panel);
  int64_t panel_width_;
};

}  // namespace whittle
