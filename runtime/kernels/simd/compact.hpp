// Products with weights that stay as small as their file has them, and are widened as they are used.
#pragma once

#include "kernels/simd/dispatch.hpp"

namespace whittle {

// A weight is a 16-bit float, or (code - zero point) * scale for a code of 8, 4 or 2 bits, or
// table[code] * scale for a code of 4 bits.
enum class Encoding : uint8_t { f16, bf16, bits8, bits4, bits2, table };

WHITTLE_INLINE constexpr bool has_scales(Encoding encoding) { return encoding > Encoding::bf16; }
WHITTLE_INLINE constexpr int bits_of(Encoding encoding) {
  if (!has_scales(encoding)) return 16;
  return encoding == Encoding::bits8 ? 8 : encoding == Encoding::bits2 ? 2 : 4;
}

// A panel has as many columns as one of an f32 product. With 16-bit floats it is a row of them for each step
// along the depth. Otherwise it is a series of blocks, each of which has a row of f32 scales, perhaps a row
// of zero points, and rows of 32-bit words. A word holds neighbouring codes of one column, lowest bits first.
struct CompactLayout {
  // Both are whole numbers of words. The last block may be shorter.
  int64_t depth;
  int64_t block;
  int64_t panel_bytes;
  // The bytes of a zero point: 1, or 4 for a float. If 0, all are `zero`.
  int zero_size;
  float zero;
  const float* table;
};

// Some numbers of a left operand's row, rounded to bytes. Of each eight, the even ones come first.
struct ByteChunk {
  static constexpr int kLength = 32;

  int8_t codes[kLength];
  float scale;
  float sum;
};

// Some rows times some panels.
struct CompactBlock {
  const CompactLayout* layout;
  const uint8_t* panel;
  int64_t columns;
  int64_t rows;
  // Dense rows of the layout's depth, as floats or as ByteChunks.
  const void* left;
  float* out;
  int64_t out_stride;
  // As in an Epilogue.
  const float* bias;
  const float* residual;
  float low;
  float high;
};

using MultiplyCompact = void (*)(const CompactBlock& block);
using WidenPanel = void (*)(const CompactLayout& layout, const uint8_t* panel, int64_t first, int64_t count,
                            float* wide);
using RoundRow = void (*)(const float* x, int64_t count, int64_t block, float* rounded, ByteChunk* chunks);

template <Isa Target>
struct CompactKernels {
  // Writes `count` steps of the panel, from `first` on, as an f32 product reads them. Both are whole words.
  template <Encoding Kind>
  static void widen(const CompactLayout& layout, const uint8_t* panel, int64_t first, int64_t count,
                    float* wide);
  // Widens in registers, once for each row, and so is for few rows.
  template <Encoding Kind>
  static void multiply(const CompactBlock& block);

  // Rounds each block of a row to 255 even steps, and writes it to `chunks`, or to `rounded` if that is null.
  // `count` and `block` are multiples of 16, and for chunks of their length.
  static void round_row(const float* x, int64_t count, int64_t block, float* rounded, ByteChunk* chunks);
};

template <Isa Target>
struct ChunkKernels {
  // The kernel for ByteChunks times Encoding::bits4, or null if the instruction set has none.
  static MultiplyCompact multiplier();
};

}  // namespace whittle
