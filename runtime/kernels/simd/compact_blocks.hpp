// What the kernels share that read the blocks of a compact panel.
#pragma once

#include "kernels/simd/compact.hpp"
#include "kernels/simd/integer_vectors.hpp"

namespace whittle {
namespace {

constexpr int64_t kWordRowBytes = kSpan * sizeof(int32_t);
// A single row uses each weight once, so its speed is that of memory. This many bytes are requested ahead.
constexpr int64_t kWeightsAhead = 2048;

WHITTLE_INLINE void prefetch_word_row(const uint8_t* row) {
  for (int64_t at = 0; at < kWordRowBytes; at += kCacheLine) __builtin_prefetch(row + kWeightsAhead + at);
}

WHITTLE_INLINE Words load_words(const uint8_t* row, int half) {
  return load(reinterpret_cast<const int32_t*>(row) + half * kLanes);
}

// The start of a block.
struct BlockHead {
  Floats scales[2];
  Floats zeros[2];

  // Moves `at` on to the block's words.
  WHITTLE_INLINE BlockHead(const CompactLayout& layout, const uint8_t*& at) {
    WHITTLE_UNROLL for (int half = 0; half < 2; ++half) {
      const uint8_t* row = at + kWordRowBytes;
      scales[half] = hn::BitCast(kF32, load_words(at, half));
      zeros[half] = layout.zero_size == 0   ? splat(layout.zero)
                    : layout.zero_size == 1 ? hn::ConvertTo(kF32, load(row + half * kLanes))
                                            : hn::BitCast(kF32, load_words(row, half));
    }
    at += kWordRowBytes + layout.zero_size * kSpan;
  }
};

// Applies the epilogue to the sums of one row and one panel, and stores those that the output has room for.
[[gnu::noinline]] void store_sums(const CompactBlock& block, int64_t row, int64_t column, const float* sums) {
  for (const int64_t end = min(column + kSpan, block.columns); column < end;
       column += kLanes, sums += kLanes) {
    const int64_t count = end - column;
    const int64_t offset = row * block.out_stride + column;
    const auto read = [&](const float* from) {
      return count >= kLanes ? load(from) : load_some(from, count);
    };
    Floats result = load(sums);
    if (block.bias != nullptr) result += read(block.bias + column);
    if (block.residual != nullptr) result += read(block.residual + offset);
    result = between(result, splat(block.low), splat(block.high));
    if (count >= kLanes) {
      store(result, block.out + offset);
    } else {
      store_some(result, block.out + offset, count);
    }
  }
}

}  // namespace
}  // namespace whittle
