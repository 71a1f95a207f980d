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

// Repeats two neighbouring i16 in every lane.
WHITTLE_INLINE Words splat_pair(const int16_t* from) {
  int32_t pair = 0;
  __builtin_memcpy(&pair, from, sizeof(pair));
  return splat_word(pair);
}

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
#elif HWY_TARGET == HWY_AVX2
  WHITTLE_INLINE void add(Words a, Words b) {
    // Without the asm, g++ copies every sum after each addition, which makes a tile a third longer.
    asm volatile("vpaddd %1, %0, %0" : "+x"(sums.raw) : "x"(_mm256_madd_epi16(a.raw, b.raw)));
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
  int64_t at = 0;
  if (count >= kSpan) {
    __builtin_memcpy(to, from, kSpan);
    return;
  }
  if (count >= kLanes) __builtin_memcpy(to, from, at = kLanes);
  // Without volatile, the compiler turns the loop back into a call of memcpy.
  for (; at < count; ++at) to[at] = static_cast<const volatile uint8_t*>(from)[at];
}

// A panel's width of numbers.
struct FloatRow {
  Floats first;
  Floats second;
};

// Rounds to the nearest, ties to even, and saturates. NaN gives the lowest byte.
class ByteEncoder {
 public:
  static constexpr int kRows = 4;

  WHITTLE_INLINE explicit ByteEncoder(ByteCode code)
      : code_(code), high_(splat(static_cast<float>(255 - code.zero))) {}

  // Two rows at once, which fills a vector of bytes on AVX2.
  WHITTLE_INLINE void two(FloatRow a, FloatRow b, uint8_t* to, int64_t stride) const {
#if HWY_TARGET == HWY_AVX2
    // Highway 1.0.3 cannot narrow several vectors into one.
    const __m256i bytes = _mm256_xor_si256(_mm256_packus_epi16(narrow(a), narrow(b)),
                                           _mm256_set1_epi8(static_cast<char>(code_.flip)));
    const __m256i ordered = _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
    _mm256_storeu2_m128i(reinterpret_cast<__m128i*>(to + stride), reinterpret_cast<__m128i*>(to), ordered);
#else
    encode(a.first, to);
    encode(a.second, to + kLanes);
    encode(b.first, to + stride);
    encode(b.second, to + stride + kLanes);
#endif
  }

  // Writes only the first `rows` rows and `columns` columns; a tile that overhangs goes through a copy.
  WHITTLE_INLINE void tile(FloatRow a, FloatRow b, FloatRow c, FloatRow d, uint8_t* to, int64_t stride,
                           int64_t rows, int64_t columns) const {
    uint8_t some[kRows * kSpan];
    const bool whole = rows >= kRows && columns >= kSpan;
    uint8_t* first = whole ? to : some;
    const int64_t step = whole ? stride : kSpan;
    two(a, b, first, step);
    two(c, d, first + 2 * step, step);
    if (whole) [[likely]]
      return;
    for (int64_t row = 0; row < min<int64_t>(rows, kRows); ++row)
      copy_few(to + row * stride, some + row * kSpan, columns);
  }

 private:
#if HWY_TARGET == HWY_AVX2
  WHITTLE_INLINE __m256i narrow(FloatRow row) const {
    const __m256i halves = _mm256_packs_epi32(_mm256_cvtps_epi32(at_most(row.first, high_).raw),
                                              _mm256_cvtps_epi32(at_most(row.second, high_).raw));
    return _mm256_adds_epi16(halves, _mm256_set1_epi16(code_.zero));
  }
#else
  WHITTLE_INLINE void encode(Floats value, uint8_t* to) const {
    // One unit in the last place of this number is 1, so adding it rounds to an integer and leaves that in
    // the low bits.
    constexpr float kRounder = 0x1.8p23F;
    const Floats low = splat(-static_cast<float>(code_.zero));
    const Floats rounded = at_most(hn::IfThenElse(value > low, value, low), high_) + splat(kRounder);
    const Words byte =
        hn::BitCast(kI32, rounded) - splat_word(__builtin_bit_cast(int32_t, kRounder) - code_.zero);
    constexpr hn::RebindToUnsigned<decltype(kI32)> kU32;
    hn::StoreU(hn::U8FromU32(hn::BitCast(kU32, byte ^ splat_word(code_.flip))), kWordBytes, to);
  }
#endif

  ByteCode code_;
  Floats high_;
};

}  // namespace
}  // namespace whittle
