// What the kernels on bytes share. Plain data, the same for all instruction sets.
#pragma once

#include <cstdint>

namespace whittle {

// A byte stands for the number (byte ^ flip) - zero. Flipping the top bit turns i8 into u8, so that one
// kernel serves both types.
struct ByteCode {
  uint8_t flip = 0;
  uint8_t zero = 0;
};

// The bytes that a result is kept between, before they are flipped.
struct ByteBounds {
  uint8_t lowest = 0;
  uint8_t highest = 255;
};

// The widest panel of any instruction set.
inline constexpr int kMostPanelWidth = 32;

// Where sums go, in rows of `stride` elements. `bias`, `scales` and `offsets` have an element for each
// column, plus a panel's width of padding.
struct IntegerOutput {
  void* data = nullptr;
  int64_t stride = 0;
  // Added to the sums, unless null.
  const int32_t* bias = nullptr;
  // An f32 output is sum * scale + offset. A byte output is sum * scale, rounded and encoded with `code`.
  const float* scales = nullptr;
  const float* offsets = nullptr;
  ByteCode code = {};
  ByteBounds bounds = {};
};

// Converts sums to the output's type, and stores them from `row` and `column` on. `sums` has rows of a
// panel's width, and room for whole groups of four of them.
using WriteSums = void (*)(const IntegerOutput& output, const int32_t* sums, int64_t row, int64_t rows,
                           int64_t column, int64_t columns);

}  // namespace whittle
