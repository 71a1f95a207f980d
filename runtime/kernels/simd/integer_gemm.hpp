// The register tiles of 8-bit products.
#pragma once

#include "kernels/simd/byte_codes.hpp"
#include "kernels/simd/dispatch.hpp"

namespace whittle {

// Evenly spaced rows of bytes, to be decoded into rows of i16. A row is runs of equal length.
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
  // Each row is followed by four zeros, and up to a panel's width more is overwritten.
  int16_t* to;
  int64_t to_stride;
};

// Some rows times one panel. The depth goes in pairs, which is what one multiply-add takes.
struct IntegerPanel {
  static constexpr int kTileRows = 4;
  // With this many rows, widening a panel to i16 costs little compared with multiplying it.
  static constexpr int kMostRows = 128;
  static constexpr int kDepthStep = 4;

  // [rows, depth]. This and `row_terms` have room for whole tiles.
  const int16_t* left;
  int64_t rows;
  // A positive multiple of kDepthStep.
  int64_t depth;
  // Null, or each row's correction term from sum_row_terms(). The terms allow the crossed tile, which needs
  // half as many multiplications.
  int32_t* row_terms;
  // If set, takes the place of `left`: the same rows as u8 with this zero point, and no room after them. Only
  // for AVX2, and for a panel with zero points of 0 whose pairs cannot overflow i16 when multiplied by bytes.
  const uint8_t* left_bytes;
  uint8_t left_zero;
  // [1 + depth / 2, panel width, 2]. The first row holds each column's zero point twice.
  const int8_t* panel;

  IntegerOutput output;
  int64_t row;
  int64_t column;
  int64_t columns;
};

// How an instruction set multiplies bytes. The right operand is packed into panels of `columns`.
struct IntegerTile {
  int64_t rows;
  int64_t columns;
  // The depth is padded to a multiple of this.
  int64_t depth_step;
  // Whether it takes IntegerPanel::left_bytes.
  bool multiplies_bytes;
  void (*decode_rows)(const ByteRows& rows);
  void (*sum_row_terms)(const IntegerPanel& panel);
};

template <Isa Target>
struct IntegerGemmKernels {
  static IntegerTile tile();
  static void decode_rows(const ByteRows& given);
  static void sum_row_terms(const IntegerPanel& block);
  // These write i32, f32 and bytes.
  static void integer_panel(const IntegerPanel& block);
  static void rescaled_panel(const IntegerPanel& block);
  static void requantized_panel(const IntegerPanel& block);
};

}  // namespace whittle
