// Vectors of integers. The unit is a panel's row: two vectors of i32, or as many bytes or i16.
#pragma once

#include "kernels/simd/byte_codes.hpp"
#include "kernels/simd/vectors.hpp"

namespace whittle {
namespace {

using Words = hn::Vec<decltype(kI32)>;
constexpr hn::Rebind<uint8_t, decltype(kI32)> kWordBytes;
constexpr int64_t kSpan = int64_t{2} * kLanes;
static_assert(kSpan <= kMostPanelWidth);

WHITTLE_INLINE Words splat_word(int32_t value) { return hn::Set(kI32, value); }
WHITTLE_INLINE Words load(const int32_t* from) { return hn::LoadU(kI32, from); }
WHITTLE_INLINE void store(Words value, int32_t* to) { hn::StoreU(value, kI32, to); }

// Repeats two neighbouring i16, or four bytes, in every lane.
WHITTLE_INLINE Words splat_from(const void* from) {
  int32_t word = 0;
  __builtin_memcpy(&word, from, sizeof(word));
  return splat_word(word);
}

WHITTLE_INLINE Words splat_byte(int byte) {
  return splat_word(static_cast<int32_t>(static_cast<uint8_t>(byte) * 0x01010101U));
}

// Highway 1.0.3 lacks most operations on narrow integers. AVX2 and AVX-512 name them alike.
#if HWY_TARGET == HWY_AVX2
#define WHITTLE_X86(name) _mm256_##name
#elif HWY_TARGET == HWY_AVX3
#define WHITTLE_X86(name) _mm512_##name
#endif

// g++ copies a sum after each intrinsic that adds to it, which makes a tile a third longer, so it gets the
// instruction spelled out.
#if defined(WHITTLE_X86) && !defined(__clang__)
WHITTLE_INLINE void accumulate(Words& sums, Words more) {
  asm volatile("vpaddd %1, %0, %0" : "+v"(sums.raw) : "v"(more.raw));
}
#else
WHITTLE_INLINE void accumulate(Words& sums, Words more) { sums += more; }
#endif

// Sums of the products of the two i16 in each lane. Products of decoded bytes are far from overflowing.
struct PairSums {
  Words sums;
#if HWY_TARGET == HWY_SCALAR
  WHITTLE_INLINE void add(Words a, Words b) {
    sums +=
        splat_word(static_cast<int16_t>(a.raw) * static_cast<int16_t>(b.raw) + (a.raw >> 16) * (b.raw >> 16));
  }
  WHITTLE_INLINE void start(Words first) { sums = first; }
  WHITTLE_INLINE Words total() const { return sums; }
#elif defined(WHITTLE_X86)
  WHITTLE_INLINE void add(Words a, Words b) {
    accumulate(sums, Words{WHITTLE_X86(madd_epi16)(a.raw, b.raw)});
  }
  WHITTLE_INLINE void start(Words first) { sums = first; }
  WHITTLE_INLINE Words total() const { return sums; }
#else
  // Highway does not specify how the products are divided between `sums` and `more`; total() combines them.
  Words more;
  Words base;

  WHITTLE_INLINE void add(Words a, Words b) {
    constexpr hn::Repartition<int16_t, decltype(kI32)> kHalves;
    sums = hn::ReorderWidenMulAccumulate(kI32, hn::BitCast(kHalves, a), hn::BitCast(kHalves, b), sums, more);
  }
  WHITTLE_INLINE void start(Words first) {
    sums = more = hn::Zero(kI32);
    base = first;
  }
  WHITTLE_INLINE Words total() const { return hn::RearrangeToOddPlusEven(sums, more) + base; }
#endif
};

// Loads kLanes bytes and widens them to i32.
WHITTLE_INLINE Words load(const uint8_t* from) { return hn::PromoteTo(kI32, hn::LoadU(kWordBytes, from)); }

// Copies at most a panel's width of bytes. It avoids calling memcpy, which would make the caller spill its
// registers.
WHITTLE_INLINE void copy_few(uint8_t* to, const uint8_t* from, int64_t count) {
  if (count >= kSpan) {
    __builtin_memcpy(to, from, kSpan);
    return;
  }
#if HWY_TARGET == HWY_AVX3
  const __mmask32 some = _bzhi_u32(~0U, count);
  _mm256_mask_storeu_epi8(to, some, _mm256_maskz_loadu_epi8(some, from));
#else
  int64_t at = 0;
  if (count >= kLanes) __builtin_memcpy(to, from, at = kLanes);
  // Without volatile, the compiler turns the loop back into a call of memcpy.
  for (; at < count; ++at) to[at] = static_cast<const volatile uint8_t*>(from)[at];
#endif
}

// A panel's width of numbers.
struct FloatRow {
  Floats first;
  Floats second;
};
struct WordRow {
  Words first;
  Words second;
};

WHITTLE_INLINE WordRow load_row(const int32_t* from) { return {load(from), load(from + kLanes)}; }
WHITTLE_INLINE void store(WordRow row, int32_t* to) {
  store(row.first, to);
  store(row.second, to + kLanes);
}

// Widens a panel's width of bytes, of which only `count` may be read.
WHITTLE_INLINE WordRow load_row(const uint8_t* from, int64_t count) {
  if (count >= kSpan) [[likely]]
    return {load(from), load(from + kLanes)};
#if HWY_TARGET == HWY_AVX3
  const __m256i bytes = _mm256_maskz_loadu_epi8(_bzhi_u32(~0U, count), from);
  return {Words{_mm512_cvtepu8_epi32(_mm256_castsi256_si128(bytes))},
          Words{_mm512_cvtepu8_epi32(_mm256_extracti128_si256(bytes, 1))}};
#else
  uint8_t some[kSpan] = {};
  copy_few(some, from, count);
  return {load(some), load(some + kLanes)};
#endif
}

WHITTLE_INLINE FloatRow scaled(WordRow sums, FloatRow scales) {
  return {hn::ConvertTo(kF32, sums.first) * scales.first, hn::ConvertTo(kF32, sums.second) * scales.second};
}

// The accumulators of a row. Tiles declare a separate variable for each row, since g++ may keep an array of
// them in memory.
struct RowSums {
  PairSums first;
  PairSums second;

  WHITTLE_INLINE explicit RowSums(const int32_t* start) {
    first.start(load(start));
    second.start(load(start + kLanes));
  }
  WHITTLE_INLINE void add(WordRow a, WordRow b) {
    first.add(a.first, b.first);
    second.add(a.second, b.second);
  }
  WHITTLE_INLINE WordRow total() const { return {first.total(), second.total()}; }
};

// Rounds to the nearest, ties to even, and saturates. NaN gives the lowest byte.
class ByteEncoder {
 public:
  static constexpr int kRows = 4;

  WHITTLE_INLINE explicit ByteEncoder(ByteCode code, ByteBounds bounds = {})
      : high_(splat(static_cast<float>(bounds.highest - code.zero))),
#ifdef WHITTLE_X86
        low_(splat_byte(bounds.lowest)),
        zero_(splat_word(code.zero * 0x10001)),
        flip_(splat_byte(code.flip)) {
  }
#else
        low_(splat(static_cast<float>(bounds.lowest - code.zero))),
        zero_(splat_word(__builtin_bit_cast(int32_t, kRounder) - code.zero)),
        flip_(splat_word(code.flip)) {
  }
#endif

  // Two rows at once, which fills a vector of bytes.
  WHITTLE_INLINE void two(FloatRow a, FloatRow b, uint8_t* to, int64_t stride) const {
#if HWY_TARGET == HWY_AVX2
    _mm256_storeu2_m128i(reinterpret_cast<__m128i*>(to + stride), reinterpret_cast<__m128i*>(to),
                         narrow(a, b).raw);
#elif HWY_TARGET == HWY_AVX3
    const __m512i bytes = narrow(a, b).raw;
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), _mm512_castsi512_si256(bytes));
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to + stride), _mm512_extracti32x8_epi32(bytes, 1));
#else
    encode(a.first, to);
    encode(a.second, to + kLanes);
    encode(b.first, to + stride);
    encode(b.second, to + stride + kLanes);
#endif
  }

  // Writes only the first `rows` rows and `columns` columns.
  WHITTLE_INLINE void tile(FloatRow a, FloatRow b, FloatRow c, FloatRow d, uint8_t* to, int64_t stride,
                           int64_t rows, int64_t columns) const {
    const bool whole = rows >= kRows && columns >= kSpan;
#if HWY_TARGET == HWY_AVX3
    const __m512i near = narrow(a, b).raw;
    const __m512i far = narrow(c, d).raw;
    const __m256i lines[] = {_mm512_castsi512_si256(near), _mm512_extracti32x8_epi32(near, 1),
                             _mm512_castsi512_si256(far), _mm512_extracti32x8_epi32(far, 1)};
    if (whole) [[likely]] {
      WHITTLE_UNROLL for (int row = 0; row < kRows; ++row)
          _mm256_storeu_si256(reinterpret_cast<__m256i*>(to + row * stride), lines[row]);
      return;
    }
    const __mmask32 some = _bzhi_u32(~0U, min(columns, kSpan));
    WHITTLE_UNROLL for (int row = 0; row < kRows; ++row) {
      if (row < rows) _mm256_mask_storeu_epi8(to + row * stride, some, lines[row]);
    }
#else
    // A tile that overhangs goes through a copy.
    uint8_t some[kRows * kSpan];
    uint8_t* first = whole ? to : some;
    const int64_t step = whole ? stride : kSpan;
    two(a, b, first, step);
    two(c, d, first + 2 * step, step);
    if (whole) [[likely]]
      return;
    for (int64_t row = 0; row < min<int64_t>(rows, kRows); ++row)
      copy_few(to + row * stride, some + row * kSpan, columns);
#endif
  }

 private:
  Floats high_;
#ifdef WHITTLE_X86
  Words low_;
#else
  Floats low_;
#endif
  Words zero_;
  Words flip_;

#ifdef WHITTLE_X86
  WHITTLE_INLINE Words narrow(FloatRow row) const {
    const auto halves = WHITTLE_X86(packs_epi32)(WHITTLE_X86(cvtps_epi32)(at_most(row.first, high_).raw),
                                                 WHITTLE_X86(cvtps_epi32)(at_most(row.second, high_).raw));
    return Words{WHITTLE_X86(adds_epi16)(halves, zero_.raw)};
  }
  WHITTLE_INLINE Words narrow(FloatRow a, FloatRow b) const {
    const Words bytes =
        Words{WHITTLE_X86(max_epu8)(WHITTLE_X86(packus_epi16)(narrow(a).raw, narrow(b).raw), low_.raw)} ^
        flip_;
    // Packing works within each 16 bytes, which leaves the four vectors interleaved.
#if HWY_TARGET == HWY_AVX2
    return Words{_mm256_permutevar8x32_epi32(bytes.raw, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))};
#else
    return Words{_mm512_permutexvar_epi32(
        _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15), bytes.raw)};
#endif
  }
#else
  // One unit in the last place of this number is 1, so adding it rounds to an integer and leaves that in the
  // low bits.
  static constexpr float kRounder = 0x1.8p23F;

  WHITTLE_INLINE void encode(Floats value, uint8_t* to) const {
    const Floats rounded = at_most(hn::IfThenElse(value > low_, value, low_), high_) + splat(kRounder);
    constexpr hn::RebindToUnsigned<decltype(kI32)> kU32;
    hn::StoreU(hn::U8FromU32(hn::BitCast(kU32, (hn::BitCast(kI32, rounded) - zero_) ^ flip_)), kWordBytes,
               to);
  }
#endif
};

}  // namespace
}  // namespace whittle
