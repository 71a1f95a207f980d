#include "kernels/simd/compact.hpp"

#include "kernels/simd/compact_blocks.hpp"
#include "kernels/simd/halves.hpp"

namespace whittle {
namespace {

template <Encoding Kind>
WHITTLE_INLINE Floats load_half_floats(const uint8_t* panel, int64_t at) {
  const uint16_t* from = reinterpret_cast<const uint16_t*>(panel) + at;
  return Kind == Encoding::f16 ? load_f16(from) : load_bf16(from);
}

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

// Stores the lanes as a ByteChunk's codes from `first` on.
WHITTLE_INLINE void store_evens_first(Words codes, int first, int8_t* to) {
#ifdef WHITTLE_X86
  constexpr hn::Rebind<int8_t, decltype(kI32)> kCodes;
  static constexpr int8_t kOrder[] = {0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15};
  hn::StoreU(hn::TableLookupBytes(hn::DemoteTo(kCodes, codes), hn::LoadU(kCodes, kOrder)), kCodes,
             to + first);
#else
  int32_t lanes[kLanes];
  store(codes, lanes);
  WHITTLE_UNROLL for (int lane = 0; lane < kLanes; ++lane) {
    const int at = first + lane;
    to[at / 8 * 8 + at % 8 / 2 + at % 2 * 4] = static_cast<int8_t>(lanes[lane]);
  }
#endif
}

}  // namespace

template <Isa Target>
template <Encoding Kind>
void CompactKernels<Target>::widen(const CompactLayout& layout, const uint8_t* panel, int64_t first,
                                   int64_t count, float* wide) {
  const int64_t last = first + count;
  if constexpr (has_scales(Kind)) {
    constexpr int kSteps = 32 / bits_of(Kind);
    const int64_t block = first / layout.block;
    panel += block * ((1 + layout.block / kSteps) * kWordRowBytes + layout.zero_size * kSpan);
    for (int64_t k = first, start = block * layout.block; k < last; start += layout.block) {
      const BlockHead head(layout, panel);
      panel += (k - start) / kSteps * kWordRowBytes;
      for (const int64_t end = min(start + layout.block, last); k < end; k += kSteps) {
        prefetch_word_row(panel);
        visit_word_row<Kind>(panel, head, layout.table,
                             [&](int step, int half, Floats weights) __attribute__((always_inline)) {
                               store(weights * head.scales[half],
                                     wide + (k - first + step) * kSpan + half * kLanes);
                             });
        panel += kWordRowBytes;
      }
    }
  } else {
    panel += first / 2 * kWordRowBytes;
    for (int64_t k = first; k < last; k += 2, panel += kWordRowBytes) {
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
      Floats sum = splat(0);
      for (int lane = 0; lane < ByteChunk::kLength; lane += kLanes) {
        sum += steps(at + lane);
        store_evens_first(hn::ConvertTo(kI32, steps(at + lane)), lane, chunks->codes);
      }
      chunks->scale = scale;
      chunks->sum = sum_of_lanes(sum);
    }
  }
}

template struct CompactKernels<kTarget>;
#define WHITTLE_ENCODING(kind)                                                                       \
  template void CompactKernels<kTarget>::widen<Encoding::kind>(const CompactLayout&, const uint8_t*, \
                                                               int64_t, int64_t, float*);            \
  template void CompactKernels<kTarget>::multiply<Encoding::kind>(const CompactBlock&);
WHITTLE_ENCODING(f16)
WHITTLE_ENCODING(bf16)
WHITTLE_ENCODING(bits8)
WHITTLE_ENCODING(bits4)
WHITTLE_ENCODING(bits2)
WHITTLE_ENCODING(table)
#undef WHITTLE_ENCODING

}  // namespace whittle
