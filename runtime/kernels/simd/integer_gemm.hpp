// The kernels of 8-bit products.
//
// The right operand is packed into panels, two vectors of i32 wide. A panel's row is one word for each
// column. The first row holds the columns' zero points, and the second the sums of their numbers. Each of the
// others holds a quad of each column: four steps along the depth, as i8.
#pragma once

#include "kernels/simd/byte_codes.hpp"
#include "kernels/simd/dispatch.hpp"

namespace whittle {

inline constexpr int kPanelHeadRows = 2;

// Evenly spaced rows of bytes, to be copied as a tile reads them. A row is runs of equal length.
struct ByteRows {
  const uint8_t* from;
  // The end of the operand. Vector loads may read past a run, but not past this.
  const uint8_t* end;
  int64_t from_stride;
  int64_t rows;
  const int64_t* runs;
  int64_t run_count;
  int64_t run_length;
  ByteCode code;
  // Each row is followed by eight zero bytes, and up to a vector more is overwritten.
  void* to;
  int64_t to_stride;
};

// Some rows times some panels.
struct IntegerBlock {
  // With this many rows, widening a panel to i16 costs little compared with multiplying it.
  static constexpr int kMostRows = 132;
  // A multiple of every tile's height.
  static constexpr int kRowStep = 12;

  // [rows, depth], as the tile's copy_rows() writes them. Rows of i16 have room for whole tiles.
  const void* left;
  int64_t rows;
  // A positive multiple of the tile's depth step.
  int64_t depth;
  // For rows of bytes, which keep their zero point.
  int32_t left_zero;
  // Null, or what the tile's sum_rows() wrote. It has room for kMostRows.
  int32_t* row_terms;
  const int32_t* panels;

  WriteSums write;
  IntegerOutput output;
  int64_t row;
  int64_t column;
  int64_t columns;
};

// One way to multiply.
struct IntegerTile {
  void (*copy_rows)(const ByteRows& rows);
  void (*sum_rows)(const IntegerBlock& block);
  void (*multiply)(const IntegerBlock& block);
};

// The tile that widens both operands to i16. It is exact on every instruction set.
template <Isa Target>
struct PairKernels {
  static IntegerTile tile();
};

// The tile that multiplies bytes as they are. Its members are null if the instruction set has none.
struct DotTile : IntegerTile {
  // Adds the columns' bytes to the second row of a panel, and puts the quads in the order that the tile
  // reads. Returns false if the tile would saturate on these weights.
  bool (*finish_panel)(int32_t* panel, int64_t depth);
  // Flipping this bit turns u8 into the bytes that it takes.
  uint8_t flip;
  uint8_t depth_step;
  uint8_t rows;
};

template <Isa Target>
struct DotKernels {
  static DotTile tile();
};

template <Isa Target>
struct IntegerGemmKernels {
  static int64_t panel_width();
  // Packs `count` quads of a whole panel, from a matrix whose rows are `stride` apart.
  static void pack_quads(const uint8_t* from, int64_t stride, int64_t count, uint8_t flip, int32_t* to);

  // WriteSums for i32, for f32 and for bytes.
  static void write_integers(const IntegerOutput& output, const int32_t* sums, int64_t row, int64_t rows,
                             int64_t column, int64_t columns);
  static void write_floats(const IntegerOutput& output, const int32_t* sums, int64_t row, int64_t rows,
                           int64_t column, int64_t columns);
  static void write_bytes(const IntegerOutput& output, const int32_t* sums, int64_t row, int64_t rows,
                          int64_t column, int64_t columns);
};

}  // namespace whittle
