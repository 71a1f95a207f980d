// Vectors of integers. The unit is a panel's row: two vectors of i32, or as many bytes or i16.
#pragma once

#include "kernels/simd/integer_blocks.hpp"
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
class PairSums {
 public:
  WHITTLE_INLINE void clear() { sums_ = more_ = hn::Zero(kI32); }
#if HWY_TARGET == HWY_SCALAR
  WHITTLE_INLINE void add(Words a, Words b) {
    sums_ +=
        splat_word(static_cast<int16_t>(a.raw) * static_cast<int16_t>(b.raw) + (a.raw >> 16) * (b.raw >> 16));
  }
  WHITTLE_INLINE Words total() const { return sums_; }
#else
  WHITTLE_INLINE void add(Words a, Words b) {
    constexpr hn::Repartition<int16_t, decltype(kI32)> kHalves;
    sums_ =
        hn::ReorderWidenMulAccumulate(kI32, hn::BitCast(kHalves, a), hn::BitCast(kHalves, b), sums_, more_);
#if HWY_ARCH_X86 && HWY_TARGET != HWY_EMU128
    // Left alone, compilers do all of a tile's products before its additions, and run out of registers.
    asm volatile("" : "+v"(sums_.raw));
#endif
  }
  WHITTLE_INLINE Words total() const { return hn::RearrangeToOddPlusEven(sums_, more_); }
#endif

 private:
  Words sums_;
  Words more_;
};

class ByteDecoder {
 public:
  WHITTLE_INLINE explicit ByteDecoder(ByteCode code)
      : flip_(splat_word(code.flip)), zero_(splat_word(code.zero)) {}

  // One vector's worth.
  WHITTLE_INLINE Words operator()(const uint8_t* from) const {
    return (hn::PromoteTo(kI32, hn::LoadU(kWordBytes, from)) ^ flip_) - zero_;
  }

 private:
  Words flip_;
  Words zero_;
};

// Rounds to the nearest, ties to even, and saturates. NaN gives the lowest byte.
class ByteEncoder {
 public:
  WHITTLE_INLINE explicit ByteEncoder(ByteCode code)
      : code_(code), high_(splat(static_cast<float>(255 - code.zero))) {}

  WHITTLE_INLINE void operator()(Floats first, Floats second, uint8_t* to) const {
#if HWY_TARGET == HWY_AVX2
    // Highway 1.0.3 cannot narrow two vectors at once and keep their order.
    const auto whole = [&](Floats value) { return _mm256_cvtps_epi32(at_most(value, high_).raw); };
    const __m256i halves =
        _mm256_adds_epi16(_mm256_packs_epi32(whole(first), whole(second)), _mm256_set1_epi16(code_.zero));
    const __m128i bytes =
        _mm_packus_epi16(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1));
    const __m128i ordered = _mm_shuffle_epi32(bytes, _MM_SHUFFLE(3, 1, 2, 0));
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to),
                     _mm_xor_si128(ordered, _mm_set1_epi8(static_cast<char>(code_.flip))));
#else
    encode(first, to);
    encode(second, to + kLanes);
#endif
  }
  // Writes only the first `count`.
  WHITTLE_INLINE void operator()(Floats first, Floats second, uint8_t* to, int64_t count) const {
    uint8_t bytes[kSpan];
    (*this)(first, second, count >= kSpan ? to : bytes);
    if (count >= kSpan) return;
    int64_t at = 0;
    if (count >= kLanes) __builtin_memcpy(to, bytes, at = kLanes);
    for (; at < count; ++at) to[at] = static_cast<const volatile uint8_t*>(bytes)[at];
  }

 private:
  WHITTLE_INLINE void encode(Floats value, uint8_t* to) const {
    // The last place of this number is worth 1, so adding it rounds, and leaves the result in the low bits.
    constexpr float kRounder = 0x1.8p23F;
    const Floats low = splat(-static_cast<float>(code_.zero));
    const Floats rounded = at_most(hn::IfThenElse(value > low, value, low), high_) + splat(kRounder);
    const Words byte =
        hn::BitCast(kI32, rounded) - splat_word(__builtin_bit_cast(int32_t, kRounder) - code_.zero);
    constexpr hn::RebindToUnsigned<decltype(kI32)> kU32;
    hn::StoreU(hn::U8FromU32(hn::BitCast(kU32, byte ^ splat_word(code_.flip))), kWordBytes, to);
  }

  ByteCode code_;
  Floats high_;
};

}  // namespace
}  // namespace whittle
