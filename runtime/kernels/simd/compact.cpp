#include "kernels/simd/compact.hpp"

#include "kernels/simd/halves.hpp"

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

template <Encoding Kind>
WHITTLE_INLINE Floats load_half_floats(const uint8_t* panel, int64_t at) {
  const uint16_t* from = reinterpret_cast<const uint16_t*>(panel) + at;
  return Kind == Encoding::f16 ? load_f16(from) : load_bf16(from);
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

// The weight in the lowest bits of each word, before it is scaled.
template <Encoding Kind>
WHITTLE_INLINE Floats lowest_weight(Words words, Floats zero, [[maybe_unused]] const float* table) {
  const Words codes = words & splat_word((1 << bits_of(Kind)) - 1);
  if constexpr (Kind != Encoding::table) {
    return hn::ConvertTo(kF32, codes) - zero;
  } else {
#if HWY_TARGET == HWY_AVX3
    return Floats{_mm512_permutexvar_ps(words.raw, load(table).raw)};
#elif HWY_TARGET == HWY_AVX2
    return Floats{_mm256_blendv_ps(_mm256_permutevar8x32_ps(load(table).raw, words.raw),
                                   _mm256_permutevar8x32_ps(load(table + kLanes).raw, words.raw),
                                   _mm256_castsi256_ps(hn::ShiftLeft<28>(words).raw))};
#else
    return hn::GatherIndex(kF32, table, codes);
#endif
  }
}

// Calls `visit(step, half, weights)` for the unscaled weights in a row of words.
template <Encoding Kind, class Visit>
WHITTLE_INLINE void visit_word_row(const uint8_t* row, const BlockHead& head, const float* table,
                                   Visit visit) {
  Words words[2] = {load_words(row, 0), load_words(row, 1)};
  constexpr int kSteps = 32 / bits_of(Kind);
  WHITTLE_UNROLL for (int step = 0; step < kSteps; ++step) {
    WHITTLE_UNROLL for (int half = 0; half < 2; ++half) {
      visit(step, half, lowest_weight<Kind>(words[half], head.zeros[half], table));
      words[half] = hn::ShiftRight<bits_of(Kind)>(words[half]);
    }
  }
}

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

// Even and odd steps have sums of their own, which hides the latency of a multiply-add.
template <Encoding Kind>
WHITTLE_INLINE void multiply_row(const CompactLayout& layout, const uint8_t* at, const float* left,
                                 float* sums) {
  Floats totals[2] = {splat(0), splat(0)};
  for (int64_t k = 0; k < layout.depth;) {
    Floats parts[2][2] = {{splat(0), splat(0)}, {splat(0), splat(0)}};
    const auto add = [&](int step, int half, Floats weights) __attribute__((always_inline)) {
      parts[step % 2][half] = hn::MulAdd(splat(left[k + step]), weights, parts[step % 2][half]);
    };
    Floats scales[2] = {splat(1), splat(1)};
    if constexpr (has_scales(Kind)) {
      const BlockHead head(layout, at);
      scales[0] = head.scales[0];
      scales[1] = head.scales[1];
      for (const int64_t end = min(k + layout.block, layout.depth); k < end; k += 32 / bits_of(Kind)) {
        prefetch_word_row(at);
        visit_word_row<Kind>(at, head, layout.table, add);
        at += kWordRowBytes;
      }
    } else {
      for (; k < layout.depth; k += 2, at += kWordRowBytes) {
        prefetch_word_row(at);
        WHITTLE_UNROLL for (int part = 0; part < 4; ++part)
            add(part / 2, part % 2, load_half_floats<Kind>(at, int64_t{part} * kLanes));
      }
    }
    WHITTLE_UNROLL for (int half = 0; half < 2; ++half) totals[half] =
        hn::MulAdd(parts[0][half] + parts[1][half], scales[half], totals[half]);
  }
  store(totals[0], sums);
  store(totals[1], sums + kLanes);
}

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3

// Adds the products of unsigned `codes` and signed `bytes` to sums of 16 bits, two to each. The 16 that a
// chunk adds to one sum stay below 16 * 15 * 127, which fits.
WHITTLE_INLINE void add_products(Words& sums, Words codes, Words bytes) {
  // Without the asm, g++ makes all the products first, and has no registers left for them.
#if HWY_TARGET == HWY_AVX2
  asm volatile("vpaddw %1, %0, %0" : "+x"(sums.raw) : "x"(_mm256_maddubs_epi16(codes.raw, bytes.raw)));
#else
  asm volatile("vpaddw %1, %0, %0" : "+v"(sums.raw) : "v"(_mm512_maddubs_epi16(codes.raw, bytes.raw)));
#endif
}

WHITTLE_INLINE Floats sum_of_pairs(Words sums) {
#if HWY_TARGET == HWY_AVX2
  return hn::ConvertTo(kF32, Words{_mm256_madd_epi16(sums.raw, _mm256_set1_epi16(1))});
#else
  return hn::ConvertTo(kF32, Words{_mm512_madd_epi16(sums.raw, _mm512_set1_epi16(1))});
#endif
}

WHITTLE_INLINE Words splat_four(const int8_t* from) {
  int32_t four = 0;
  __builtin_memcpy(&four, from, sizeof(four));
  return splat_word(four);
}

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
            const Words bytes = splat_four(left[line * chunks].codes + first + 4 * odd);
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
            hn::NegMulAdd(head.zeros[half], splat(chunk.sum), sum_of_pairs(sums[part / 2][half]));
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
template <Encoding Kind>
void CompactKernels<Target>::widen(const CompactLayout& layout, const uint8_t* panel, float* wide) {
  if constexpr (has_scales(Kind)) {
    constexpr int kSteps = 32 / bits_of(Kind);
    for (int64_t k = 0; k < layout.depth;) {
      const BlockHead head(layout, panel);
      for (const int64_t end = min(k + layout.block, layout.depth); k < end; k += kSteps) {
        prefetch_word_row(panel);
        visit_word_row<Kind>(panel, head, layout.table,
                             [&](int step, int half, Floats weights) __attribute__((always_inline)) {
                               store(weights * head.scales[half], wide + (k + step) * kSpan + half * kLanes);
                             });
        panel += kWordRowBytes;
      }
    }
  } else {
    for (int64_t k = 0; k < layout.depth; k += 2, panel += kWordRowBytes) {
      prefetch_word_row(panel);
      WHITTLE_UNROLL for (int part = 0; part < 4; ++part, wide += kLanes)
          store(load_half_floats<Kind>(panel, int64_t{part} * kLanes), wide);
    }
  }
}

template <Isa Target>
template <Encoding Kind>
void CompactKernels<Target>::multiply(const CompactBlock& block) {
  const CompactLayout& layout = *block.layout;
  const uint8_t* panel = block.panel;
  for (int64_t column = 0; column < block.columns; column += kSpan, panel += layout.panel_bytes) {
    for (int64_t row = 0; row < block.rows; ++row) {
      float sums[kSpan];
      multiply_row<Kind>(layout, panel, static_cast<const float*>(block.left) + row * layout.depth, sums);
      store_sums(block, row, column, sums);
    }
  }
}

template <Isa Target>
void CompactKernels<Target>::round_row(const float* x, int64_t count, int64_t block, float* rounded,
                                       ByteChunk* chunks) {
  constexpr float kMost = 127;
  // One unit in the last place of this number is 1, so adding it rounds to an integer.
  const Floats rounder = splat(0x1.8p23F);
  for (int64_t first = 0; first < count; first += block) {
    const int64_t end = min(first + block, count);
    Floats largest = splat(0);
    // Becomes NaN if the block holds a NaN or an infinity, and then spoils the scale.
    Floats spoiler = splat(0);
    for (int64_t at = first; at < end; at += kLanes) {
      largest = hn::Max(largest, hn::Abs(load(x + at)));
      spoiler = hn::MulAdd(load(x + at), splat(0), spoiler);
    }
    const float top = max_of_lanes(largest + spoiler);
    const float scale = top / kMost + sum_of_lanes(spoiler);
    const Floats inverse = splat(top > 0 ? min(kMost / top, __FLT_MAX__) : 0);
    const auto steps = [&](int64_t at) { return load(x + at) * inverse + rounder - rounder; };
    for (int64_t at = first; at < end && chunks == nullptr; at += kLanes)
      store(steps(at) * splat(scale), rounded + at);
    for (int64_t at = first; at < end && chunks != nullptr; at += ByteChunk::kLength, ++chunks) {
      int32_t whole[ByteChunk::kLength];
      Floats sum = splat(0);
      for (int lane = 0; lane < ByteChunk::kLength; lane += kLanes) {
        sum += steps(at + lane);
        store(hn::ConvertTo(kI32, steps(at + lane)), whole + lane);
      }
      for (int eight = 0; eight < ByteChunk::kLength; eight += 8) {
        WHITTLE_UNROLL for (int i = 0; i < 8; ++i) chunks->codes[eight + i / 2 + i % 2 * 4] =
            static_cast<int8_t>(whole[eight + i]);
      }
      chunks->scale = scale;
      chunks->sum = sum_of_lanes(sum);
    }
  }
}

template <Isa Target>
MultiplyCompact CompactKernels<Target>::chunk_multiplier() {
  return kMultiplyChunks;
}

template struct CompactKernels<kTarget>;
#define WHITTLE_ENCODING(kind)                                                                       \
  template void CompactKernels<kTarget>::widen<Encoding::kind>(const CompactLayout&, const uint8_t*, \
                                                               float*);                              \
  template void CompactKernels<kTarget>::multiply<Encoding::kind>(const CompactBlock&);
WHITTLE_ENCODING(f16)
WHITTLE_ENCODING(bf16)
WHITTLE_ENCODING(bits8)
WHITTLE_ENCODING(bits4)
WHITTLE_ENCODING(bits2)
WHITTLE_ENCODING(table)
#undef WHITTLE_ENCODING

}  // namespace whittle
