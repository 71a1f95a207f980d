// Highway 1.0.3 has no target for SSE2, and would give the x86-64 baseline scalar code. Its target for SSSE3
// needs only a few instructions beyond SSE2, so this spells those out and keeps Highway from turning SSSE3
// on. The compiler then refuses any other such instruction, so none can slip in.
#pragma once

#include <hwy/base.h>
#include <tmmintrin.h>

#undef HWY_PUSH_ATTRIBUTES
#undef HWY_POP_ATTRIBUTES
#define HWY_PUSH_ATTRIBUTES(targets)
#define HWY_POP_ATTRIBUTES

namespace whittle::sse2 {

template <class Lane>
[[gnu::always_inline]] inline __m128i absolute(__m128i given) {
  using Lanes [[gnu::vector_size(16)]] = Lane;
  const auto lanes = __builtin_bit_cast(Lanes, given);
  return __builtin_bit_cast(__m128i, lanes < 0 ? -lanes : lanes);
}

// Most callers' indices are constants, which the compiler turns into shifts and unpacks.
[[gnu::always_inline]] inline __m128i shuffle_bytes(__m128i table, __m128i indices) {
  using Bytes [[gnu::vector_size(16)]] = signed char;
  const auto from = __builtin_bit_cast(Bytes, table);
  const auto places = __builtin_bit_cast(Bytes, indices);
  Bytes chosen = {};
#pragma GCC unroll 16
  for (int lane = 0; lane < 16; ++lane) chosen[lane] = from[places[lane] & 15];
  return __builtin_bit_cast(__m128i, chosen & (places >= 0));
}

[[gnu::always_inline]] inline __m128i rounded_high_product(__m128i a, __m128i b) {
  const __m128i low = _mm_srli_epi16(_mm_mullo_epi16(a, b), 14);
  return _mm_add_epi16(_mm_slli_epi16(_mm_mulhi_epi16(a, b), 1), _mm_avg_epu16(low, _mm_setzero_si128()));
}

}  // namespace whittle::sse2

// NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp, readability-identifier-naming)
#undef _mm_alignr_epi8
#define _mm_alignr_epi8(high, low, bytes) \
  _mm_or_si128(_mm_srli_si128(low, bytes), _mm_slli_si128(high, 16 - (bytes)))
#define _mm_abs_epi8 ::whittle::sse2::absolute<signed char>
#define _mm_abs_epi16 ::whittle::sse2::absolute<short>
#define _mm_abs_epi32 ::whittle::sse2::absolute<int>
#define _mm_shuffle_epi8 ::whittle::sse2::shuffle_bytes
#define _mm_mulhrs_epi16 ::whittle::sse2::rounded_high_product
// NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp, readability-identifier-naming)
