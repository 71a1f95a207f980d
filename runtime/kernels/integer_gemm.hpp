// Exact 8-bit matrix products, for the integer and quantized forms of MatMul and Conv.
//
// The right operand is packed into the panels of simd/integer_gemm.hpp. A task copies a block of the left
// operand's rows, unless it can read them in place, and multiplies it by one panel after another. It
// multiplies bytes as they are where the instruction set can do that exactly, and otherwise widens them to
// i16.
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

// Reorders a filter from [channels, taps] to [taps, channels], with its taps `stride` apart.
void spread_taps(const uint8_t* filter, int64_t channels, int64_t taps, uint8_t* to, int64_t stride);

class IntegerGemm {
 public:
  // `write` is one of IntegerGemmKernels, and says what the sums become.
  IntegerGemm(Isa isa, WriteSums write)
      : IntegerGemm(isa, write, WHITTLE_INTEGER_SIMD(isa, DotKernels, tile)()) {}

  void set_writer(WriteSums write) { write_ = write; }

  int64_t panel_width() const { return width_; }
  // In bytes. Flags follow the panels.
  int64_t packed_size(int64_t depth, int64_t columns) const {
    return panels_size(depth, columns) + kCacheLine;
  }
  // Element (k, n) of the right operand is right[k * depth_stride + n * column_stride], and has the code
  // `code(n)`. All codes have the same flip. `packed` is aligned for i32.
  void pack(const uint8_t* right, int64_t depth, int64_t columns, int64_t depth_stride, int64_t column_stride,
            FunctionRef<ByteCode(int64_t)> code, int8_t* packed) const;

  // The scratch memory that multiply() needs for each worker, in i16 elements.
  int64_t scratch_size(int64_t depth) const;
  void multiply(Workers workers, const IntegerProduct& product, int16_t* scratch) const;

 private:
  IntegerGemm(Isa isa, WriteSums write, const DotTile& dots);

  int64_t padded(int64_t depth) const { return round_up(max(depth, 1), dots_.depth_step); }
  int64_t panels_size(int64_t depth, int64_t columns) const {
    return (padded(depth) + int64_t{4} * kPanelHeadRows) * round_up(columns, width_);
  }
  void copy_rows(const IntegerProduct& product, bool as_bytes, int64_t first, int64_t count, void* to) const;

  DotTile dots_;
  IntegerTile pairs_;
  WriteSums write_;
  void (*pack_quads_)(const uint8_t* from, int64_t stride, int64_t count, uint8_t flip, int32_t* to);
  int64_t width_;
};

}  // namespace whittle
