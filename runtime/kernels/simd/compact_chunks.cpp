// 4-bit weights times rows that were rounded to bytes, in integers.
#include "kernels/simd/byte_dots.hpp"
#include "kernels/simd/compact_blocks.hpp"

namespace whittle {
namespace {

#ifdef WHITTLE_DOTS

#ifdef WHITTLE_EXACT_DOTS
WHITTLE_INLINE void add_products(Words& sums, Words codes, Words bytes) { add_dots(sums, codes, bytes); }
WHITTLE_INLINE Floats total_of(Words sums) { return hn::ConvertTo(kF32, sums); }
#else
// Adds the products of unsigned `codes` and signed `bytes` to sums of 16 bits, two to each. The 16 that a
// chunk adds to one sum stay below 16 * 15 * 127, which fits.
WHITTLE_INLINE void add_products(Words& sums, Words codes, Words bytes) {
  const auto products = WHITTLE_X86(maddubs_epi16)(codes.raw, bytes.raw);
#ifdef __clang__
  sums.raw = WHITTLE_X86(add_epi16)(sums.raw, products);
#else
  // Without the asm, g++ makes all the products first, and has no registers left for them.
  asm volatile("vpaddw %1, %0, %0" : "+v"(sums.raw) : "v"(products));
#endif
}
WHITTLE_INLINE Floats total_of(Words sums) {
  return hn::ConvertTo(kF32, Words{WHITTLE_X86(madd_epi16)(sums.raw, WHITTLE_X86(set1_epi16)(1))});
}
#endif

template <int Rows>
[[gnu::noinline]] void multiply_chunk_tile(const CompactBlock& block, const uint8_t* at, int64_t row,
                                           int64_t column) {
  const CompactLayout layout = *block.layout;
  const int64_t chunks = layout.depth / ByteChunk::kLength;
  const ByteChunk* left = static_cast<const ByteChunk*>(block.left) + row * chunks;
  const ByteChunk* const end = left + chunks;
  const Words nibbles = splat_word(0x0f0f0f0f);
  alignas(kCacheLine) float totals[Rows][kSpan];
  WHITTLE_UNROLL for (int part = 0; part < 2 * Rows; ++part)
      store(splat(0), totals[part / 2] + part % 2 * kLanes);
  while (left != end) {
    const uint8_t* const start = at;
    at += kWordRowBytes + layout.zero_size * kSpan;
    __builtin_prefetch(start + kWeightsAhead);
    for (int64_t k = 0; k < layout.block && left != end; k += ByteChunk::kLength, ++left) {
      Words sums[Rows][2];
      WHITTLE_UNROLL for (int part = 0; part < 2 * Rows; ++part) sums[part / 2][part % 2] = splat_word(0);
      WHITTLE_UNROLL for (int first = 0; first < ByteChunk::kLength; first += 8, at += kWordRowBytes) {
        prefetch_word_row(at);
        const Words words[2] = {load_words(at, 0), load_words(at, 1)};
        WHITTLE_UNROLL for (int odd = 0; odd < 2; ++odd) {
          const Words codes[2] = {(odd == 0 ? words[0] : hn::ShiftRight<4>(words[0])) & nibbles,
                                  (odd == 0 ? words[1] : hn::ShiftRight<4>(words[1])) & nibbles};
          WHITTLE_UNROLL for (int line = 0; line < Rows; ++line) {
            const Words bytes = splat_from(left[line * chunks].codes + first + 4 * odd);
            add_products(sums[line][0], codes[0], bytes);
            add_products(sums[line][1], codes[1], bytes);
          }
        }
      }
      const uint8_t* again = start;
      const BlockHead head(layout, again);
      WHITTLE_UNROLL for (int part = 0; part < 2 * Rows; ++part) {
        const int half = part % 2;
        const ByteChunk& chunk = left[part / 2 * chunks];
        float* total = totals[part / 2] + half * kLanes;
        const Floats steps =
            hn::NegMulAdd(head.zeros[half], splat(chunk.sum), total_of(sums[part / 2][half]));
        store(hn::MulAdd(steps, head.scales[half] * splat(chunk.scale), load(total)), total);
      }
    }
  }
  for (int line = 0; line < Rows; ++line) store_sums(block, row + line, column, totals[line]);
}

void multiply_chunks(const CompactBlock& block) {
  constexpr int kRows = 4;
  const uint8_t* panel = block.panel;
  for (int64_t column = 0; column < block.columns; column += kSpan, panel += block.layout->panel_bytes) {
    int64_t row = 0;
    for (; row + kRows <= block.rows; row += kRows) multiply_chunk_tile<kRows>(block, panel, row, column);
    for (; row < block.rows; ++row) multiply_chunk_tile<1>(block, panel, row, column);
  }
}

constexpr MultiplyCompact kMultiplyChunks = multiply_chunks;
#else
constexpr MultiplyCompact kMultiplyChunks = nullptr;
#endif

}  // namespace

template <Isa Target>
MultiplyCompact ChunkKernels<Target>::multiplier() {
  return kMultiplyChunks;
}

template struct ChunkKernels<kTarget>;

}  // namespace whittle
