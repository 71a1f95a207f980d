// A matrix of weights in the panels of simd/compact.hpp, and how it is made from the ways that files store
// one.
#pragma once

#include "base/dtype.hpp"
#include "kernels/simd/compact.hpp"

namespace whittle {

// A table of numbers that may be packed several to a byte. Entry (row, column) is number
// `(row * row_stride + column * column_stride) >> shift`.
struct NumberGrid {
  const void* data = nullptr;
  // f32, f16 or bf16, or an integer type of at most 8 bits.
  DType type = DType::undefined;
  // How many bits apart the numbers lie.
  int bits = 8;
  int64_t row_stride = 0;
  int64_t column_stride = 0;
  int shift = 0;
  // Whether the first of a byte's two numbers is in its high bits.
  bool high_first = false;

  int64_t index(int64_t row, int64_t column) const {
    return (row * row_stride + column * column_stride) >> shift;
  }
  // The bits of a 16-bit float or of an integer. A signed integer is counted from its lowest value, which
  // keeps the difference between a code and its zero point.
  uint32_t code(int64_t at) const;
  // A float's value, or an integer's code().
  float number(int64_t at) const;
  // Writes (code - zero) * scale for `count` neighbouring integers.
  void dequantize(int64_t first, int64_t count, float zero, float scale, float* to) const;
  // The code() of an integer 0.
  uint32_t zero_code() const;
};

// A depth x columns matrix as a file has it.
struct MatrixSource {
  Encoding encoding = Encoding::f16;
  int64_t depth = 0;
  int64_t columns = 0;
  // How many neighbouring rows of `codes` share a row of `scales` and `zeros`.
  int64_t block = 1;
  NumberGrid codes = {};
  NumberGrid scales = {};
  // Without data, every zero point is `zero`.
  NumberGrid zeros = {};
  float zero = 0;
  // If set, each row of `codes` names its own row of `scales`. There are as many of those as blocks.
  const int32_t* groups = nullptr;
  const float* table = nullptr;
  // The packed depth is a multiple of this.
  int64_t depth_step = 1;
};

class CompactMatrix {
 public:
  // Lays the matrix out in panels of `width` columns.
  CompactMatrix(const MatrixSource& source, int64_t width);

  // The memory that pack() fills.
  int64_t bytes() const { return ceil_div(columns, width_) * layout.panel_bytes + table_bytes(); }
  void pack(const MatrixSource& source, uint8_t* memory);

  const uint8_t* panel(int64_t column) const { return panels_ + column / width_ * layout.panel_bytes; }
  // Whether a row of a left operand has to go through arrange() first.
  bool needs_arranging() const { return order_ != nullptr || layout.depth != depth; }
  // Puts a row's numbers where the packed matrix has their weights, and zeros elsewhere.
  void arrange(const float* row, float* arranged) const;
  // Writes a column's weights. Only for codes with zero points, whose rows were not reordered.
  void read_column(int64_t column, float* weights) const;

  int64_t depth;
  int64_t columns;
  CompactLayout layout{};

 private:
  int64_t table_bytes() const;
  void order_rows(const MatrixSource& source, int32_t* order, int32_t* block_groups) const;
  uint8_t* pack_head(const MatrixSource& source, int64_t group, int64_t first_column, uint8_t* to) const;
  void pack_words(const MatrixSource& source, int64_t k, int64_t first_column, uint8_t* to) const;

  int64_t width_;
  int bits_;
  bool reorders_ = false;
  const uint8_t* panels_ = nullptr;
  // If the source's blocks are scattered or end within a word: the source's row for each packed one, or -1.
  const int32_t* order_ = nullptr;
};

}  // namespace whittle
