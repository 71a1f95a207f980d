// The pieces of work that the 8-bit operators hand to SIMD kernels. Plain data, shared by all instruction
// sets.
#pragma once

#include <cstdint>

namespace whittle {

// A byte stands for the number (byte ^ flip) - zero. Flipping the top bit turns i8 into u8, so that one
// kernel serves both types.
struct ByteCode {
  uint8_t flip = 0;
  uint8_t zero = 0;
};

// The widest panel of any instruction set.
inline constexpr int kMostPanelWidth = 32;

// Evenly spaced rows of bytes, to be decoded into rows of i16. A row is runs of equal length.
struct ByteRows {
  const uint8_t* from;
  // Whole vectors are read up to here.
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

// Where sums go, in rows of `stride` elements. The vectors have an element for each column and a panel's
// width more.
struct IntegerOutput {
  void* data = nullptr;
  int64_t stride = 0;
  // Added to the sums, unless null.
  const int32_t* bias = nullptr;
  // An f32 is sum * scale + offset, and a byte is sum * scale, rounded and coded.
  const float* scales = nullptr;
  const float* offsets = nullptr;
  ByteCode code = {};
};

// Some rows times one panel. The depth goes in pairs, which is what one multiply-add takes.
struct IntegerPanel {
  static constexpr int kTileRows = 4;
  // Enough that widening a panel costs little beside multiplying it.
  static constexpr int kMostRows = 128;
  static constexpr int kDepthStep = 4;

  // [rows, depth]. This and `row_terms` have room for whole tiles.
  const int16_t* left;
  int64_t rows;
  // A positive multiple of kDepthStep.
  int64_t depth;
  // Null, or filled by sum_row_terms(), which allows a tile with half as many multiplications.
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

// Some lines of a depthwise convolution's output, for one panel's width of channels. Images are channels
// last.
struct IntegerDepthwise {
  static constexpr int kPixels = 4;

  const uint8_t* image;
  ByteCode code;
  int64_t height;
  int64_t width;
  int64_t channels;
  int64_t channel;

  // The part of the padded image that the lines see. `plane` gets a panel's width of numbers for each of its
  // pixels.
  int64_t top;
  int64_t left;
  int64_t plane_height;
  int64_t plane_width;
  int32_t* plane;

  // A tap is two neighbouring weights of a line, as a pair of i16. `taps` are their offsets in the plane, in
  // pixels.
  const int64_t* taps;
  int64_t tap_count;
  // [taps, panel width]
  const int32_t* weights;
  int64_t line_stride;
  int64_t pixel_stride;

  int64_t out_height;
  // The plane must be wide enough for whole groups of kPixels.
  int64_t out_width;
  IntegerOutput result;
};

}  // namespace whittle
