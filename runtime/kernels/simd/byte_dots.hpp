// The dot product of four bytes with four signed bytes, in each lane of 32 bits.
#pragma once

#include "kernels/simd/integer_vectors.hpp"

namespace whittle {
namespace {

// WHITTLE_DOTS is defined where add_dots() exists. It is exact with an instruction of its own. Otherwise it
// saturates unless each two neighbouring weights sum to at most 128 in magnitude.
#if defined(__AVX512VNNI__) || defined(__AVXVNNI__) || defined(__ARM_FEATURE_DOTPROD)
#define WHITTLE_EXACT_DOTS
#endif
#if defined(WHITTLE_EXACT_DOTS) || defined(WHITTLE_X86)
#define WHITTLE_DOTS

// `bytes` are unsigned on x86, and signed on Arm. Flipping this bit turns u8 into what the set takes.
constexpr uint8_t kDotFlip = HWY_ARCH_X86 ? 0 : 0x80;

WHITTLE_INLINE void add_dots(Words& sums, Words bytes, Words weights) {
#if defined(__ARM_FEATURE_DOTPROD)
  sums = Words{vdotq_s32(sums.raw, vreinterpretq_s8_s32(weights.raw), vreinterpretq_s8_s32(bytes.raw))};
#elif !defined(WHITTLE_EXACT_DOTS)
  const auto pairs = WHITTLE_X86(maddubs_epi16)(bytes.raw, weights.raw);
  accumulate(sums, Words{WHITTLE_X86(madd_epi16)(pairs, WHITTLE_X86(set1_epi16)(1))});
#elif defined(__clang__) && HWY_TARGET == HWY_AVX3
  sums = Words{_mm512_dpbusd_epi32(sums.raw, bytes.raw, weights.raw)};
#elif defined(__clang__)
  sums = Words{_mm256_dpbusd_avx_epi32(sums.raw, bytes.raw, weights.raw)};
#elif HWY_TARGET == HWY_AVX3
  // Spelled out for the same reason as accumulate().
  asm("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(bytes.raw), "v"(weights.raw));
#else
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums.raw) : "x"(bytes.raw), "x"(weights.raw));
#endif
}

// The accumulators of a row, as RowSums are for pairs of i16.
struct RowDots {
  WordRow sums;

  WHITTLE_INLINE explicit RowDots(const int32_t* start) : sums(load_row(start)) {}
  WHITTLE_INLINE void add(WordRow bytes, WordRow weights) {
    add_dots(sums.first, bytes.first, weights.first);
    add_dots(sums.second, bytes.second, weights.second);
  }
  WHITTLE_INLINE WordRow total() const { return sums; }
};
#endif

}  // namespace
}  // namespace whittle
