// AVX2's tile for 8-bit products with small weights. vpmaddubsw multiplies bytes as they are, so the left
// operand needs no decoding. It saturates at 16 bits, which these weights cannot reach.
#pragma once

#include "kernels/simd/integer_outputs.hpp"

#if HWY_TARGET == HWY_AVX2

namespace whittle {
namespace {

// A quad is four steps along the depth. This many are reordered at a time, which takes 24 KB and fits the L1
// cache.
constexpr int64_t kStretchQuads = 384;

// Adds the products of the four bytes in each lane.
WHITTLE_INLINE void add_bytes(RowSums& sums, Words left, WordRow right) {
  const Words ones = splat_word(0x10001);
  sums.first.add(Words{_mm256_maddubs_epi16(left.raw, right.first.raw)}, ones);
  sums.second.add(Words{_mm256_maddubs_epi16(left.raw, right.second.raw)}, ones);
}

// Interleaves each two rows of the panel's pairs into one row of quads. Subtracts the left zero point's share
// of each sum from `start`.
[[gnu::noinline]] void gather_quads(const int8_t* pairs, int64_t count, uint8_t left_zero, int32_t* quads,
                                    int32_t* start) {
  static constexpr int32_t kZeros[kSpan] = {};
  RowSums sums(kZeros);
  const Words zero = splat_word(static_cast<int32_t>(left_zero * 0x01010101U));
  for (; count > 0; --count, pairs += 4 * kSpan, quads += kSpan) {
    const __m256i near =
        _mm256_permute4x64_epi64(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(pairs)), 0xD8);
    const __m256i far = _mm256_permute4x64_epi64(
        _mm256_loadu_si256(reinterpret_cast<const __m256i*>(pairs + 2 * kSpan)), 0xD8);
    const WordRow row{Words{_mm256_unpacklo_epi16(near, far)}, Words{_mm256_unpackhi_epi16(near, far)}};
    store(row.first, quads);
    store(row.second, quads + kLanes);
    add_bytes(sums, zero, row);
  }
  store(load(start) - sums.first.total(), start);
  store(load(start + kLanes) - sums.second.total(), start + kLanes);
}

template <class Writer>
[[gnu::noinline]] void multiply_byte_panel(const IntegerPanel& block) {
  alignas(64) int32_t quads[kStretchQuads * kSpan];
  alignas(64) int32_t partial[IntegerPanel::kMostRows * kSpan];
  const Writer write(block);
  const int64_t depth = block.depth;
  const int64_t rows = block.rows;
  for (int64_t first = 0; first < depth; first += 4 * kStretchQuads) {
    const int64_t count = min((depth - first) / 4, kStretchQuads);
    int32_t start[kSpan] = {};
    if (first == 0 && block.output.bias != nullptr)
      copy_bytes(start, block.output.bias + block.column, sizeof(start));
    const int8_t* ahead = block.panel + (2 + first) * kSpan;
    gather_quads(ahead, count, block.left_zero, quads, start);
    ahead += 4 * count * kSpan;
    const int8_t* const ahead_end = ahead + 4 * count * kSpan;

    for (int64_t row = 0; row < rows; row += kIntegerRows) {
      for (int line = 0; line < 8 && ahead < ahead_end; ++line, ahead += 64) __builtin_prefetch(ahead, 0, 2);
      // A tile that overhangs reads its last row again.
      const auto left = [&](int64_t at) {
        return block.left_bytes + min(row + at, rows - 1) * depth + first;
      };
      const uint8_t* const lefts[] = {left(0), left(1), left(2), left(3)};
      RowSums a(start);
      RowSums b(start);
      RowSums c(start);
      RowSums d(start);
      int64_t quad = 0;
      const auto step = [&](RowSums& sums, int at) __attribute__((always_inline)) {
        int32_t four = 0;
        __builtin_memcpy(&four, lefts[at] + 4 * quad, sizeof(four));
        add_bytes(sums, splat_word(four), {load(quads + quad * kSpan), load(quads + quad * kSpan + kLanes)});
      };
      // A lone row is common: a fully connected layer's, or the last pixel of a 7x7 image.
      if (rows - row == 1) [[unlikely]] {
        for (; quad < count; ++quad) step(a, 0);
      }
      for (; quad < count; ++quad) {
        step(a, 0);
        step(b, 1);
        step(c, 2);
        step(d, 3);
      }

      const auto total = [&](const RowSums& sums, int at) __attribute__((always_inline)) {
        int32_t* kept = partial + (row + at) * kSpan;
        WordRow sum = sums.total();
        if (depth > 4 * kStretchQuads) [[unlikely]] {
          if (first > 0) sum = {sum.first + load(kept), sum.second + load(kept + kLanes)};
          store(sum.first, kept);
          store(sum.second, kept + kLanes);
        }
        return sum;
      };
      const WordRow totals[] = {total(a, 0), total(b, 1), total(c, 2), total(d, 3)};
      if (first + 4 * count == depth) write(totals[0], totals[1], totals[2], totals[3], row, rows - row);
    }
  }
}

}  // namespace
}  // namespace whittle

#endif
