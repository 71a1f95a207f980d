#include "kernels/simd/byte_rows.hpp"

#include "kernels/simd/integer_vectors.hpp"

namespace whittle {
namespace {

// Reads an operand's numbers.
class OperandReader {
 public:
  WHITTLE_INLINE explicit OperandReader(const ByteOperand& operand)
      : data_(static_cast<const uint8_t*>(operand.data)),
        repeats_(operand.step == 0),
        is_bytes_(operand.bytes != nullptr) {
    const ByteScale bytes = is_bytes_ ? *operand.bytes : ByteScale{};
    flip_ = splat_word(__builtin_bit_cast(int32_t, kUnitSteps) | bytes.code.flip);
    zero_ = splat(kUnitSteps + static_cast<float>(bytes.code.zero));
    scale_ = splat(bytes.scale);
    repeated_ = is_bytes_ ? decode(splat_word(*data_)) : splat(*reinterpret_cast<const float*>(data_));
  }

  WHITTLE_INLINE FloatRow read(int64_t at) const {
    if (repeats_) return {repeated_, repeated_};
    if (is_bytes_) return {decode(load(data_ + at)), decode(load(data_ + at + kLanes))};
    const float* reals = reinterpret_cast<const float*>(data_) + at;
    return {load(reals), load(reals + kLanes)};
  }

  // From now on, reads a copy of the `count` numbers at `at`. `room` can then be read past them.
  WHITTLE_INLINE void move_to(float* room, int64_t at, int64_t count) {
    const int64_t size = is_bytes_ ? 1 : sizeof(float);
    if (!repeats_) copy_bytes(room, data_ + at * size, count * size);
    data_ = reinterpret_cast<const uint8_t*>(room);
  }

 private:
  // One unit in the last place of this number is 1, so a byte in its low bits adds to it without a
  // conversion.
  static constexpr float kUnitSteps = 0x1p23F;

  WHITTLE_INLINE Floats decode(Words bytes) const {
    return (hn::BitCast(kF32, bytes ^ flip_) - zero_) * scale_;
  }

  Words flip_;
  Floats zero_;
  Floats scale_;
  Floats repeated_;
  const uint8_t* data_;
  bool repeats_;
  bool is_bytes_;
};

// A maximum that keeps its scale needs no conversion. Returns false if the window does not fill a vector.
WHITTLE_INLINE bool pool_largest_bytes([[maybe_unused]] const ByteWindow& window,
                                       [[maybe_unused]] uint8_t* y) {
#if HWY_TARGET != HWY_SCALAR
  constexpr hn::Repartition<uint8_t, decltype(kI32)> kBytes;
  constexpr int64_t kWidth = 2 * kSpan;
  if (window.channels < kWidth) return false;
  const auto flip = hn::Set(kBytes, window.input.code.flip);
  for (int64_t next = 0; next < window.channels; next += kWidth) {
    // The last vector overlaps the one before it.
    const int64_t channel = min(next, window.channels - kWidth);
    auto largest = hn::Zero(kBytes);
    for (int64_t line = 0; line < window.lines; ++line) {
      const uint8_t* from = window.first + line * window.line_stride + channel;
      for (int64_t pixel = 0; pixel < window.pixels; ++pixel)
        largest = hn::Max(largest, hn::LoadU(kBytes, from + pixel * window.pixel_stride) ^ flip);
    }
    hn::StoreU(largest ^ flip, kBytes, y + channel);
  }
#endif
  return HWY_TARGET != HWY_SCALAR;
}

}  // namespace

template <Isa Target>
void ByteRowKernels<Target>::look_up(const uint8_t* x, const uint8_t* table, uint8_t* y, int64_t count) {
  int64_t at = 0;
#if HWY_TARGET == HWY_AVX3
  // The table is 128 pairs of bytes, and one instruction chooses among 64 of them.
  const auto quarter = [&](int64_t index) { return _mm512_loadu_si512(table + 64 * index); };
  const __m512i quarters[] = {quarter(0), quarter(1), quarter(2), quarter(3)};
  for (; at < count; at += kSpan) {
    const __mmask32 some = _bzhi_u32(~0U, min(count - at, kSpan));
    const __m256i given = _mm256_maskz_loadu_epi8(some, x + at);
    const __m512i bytes = _mm512_cvtepu8_epi16(given);
    const __m512i index = _mm512_srli_epi16(bytes, 1);
    const __m512i pairs = _mm512_mask_blend_epi16(_mm256_movepi8_mask(given),
                                                  _mm512_permutex2var_epi16(quarters[0], index, quarters[1]),
                                                  _mm512_permutex2var_epi16(quarters[2], index, quarters[3]));
    const __m512i chosen =
        _mm512_mask_srli_epi16(pairs, _mm512_test_epi16_mask(bytes, _mm512_set1_epi16(1)), pairs, 8);
    _mm256_mask_storeu_epi8(y + at, some, _mm512_maskz_cvtepi16_epi8(some, chosen));
  }
#elif HWY_TARGET == HWY_AVX2
  // A shuffle chooses among 16 bytes, and gives 0 where the top bit of the index is set. The saturating
  // addition sets it for every index that belongs to another part of the table.
  for (; at + 32 <= count; at += 32) {
    __m256i index = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(x + at));
    __m256i found = _mm256_setzero_si256();
    WHITTLE_UNROLL for (int64_t part = 0; part < 256; part += 16) {
      const __m256i choices =
          _mm256_broadcastsi128_si256(_mm_loadu_si128(reinterpret_cast<const __m128i*>(table + part)));
      found = _mm256_or_si256(found,
                              _mm256_shuffle_epi8(choices, _mm256_adds_epu8(index, _mm256_set1_epi8(0x70))));
      index = _mm256_sub_epi8(index, _mm256_set1_epi8(16));
    }
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(y + at), found);
  }
#elif HWY_ARCH_ARM_A64
  // An instruction chooses among 64 bytes, and leaves a lane alone if its index is larger.
  for (; at + 16 <= count; at += 16) {
    uint8x16_t index = vld1q_u8(x + at);
    uint8x16_t found = index;
    WHITTLE_UNROLL for (int64_t part = 0; part < 256; part += 64) {
      found = vqtbx4q_u8(found, vld1q_u8_x4(table + part), index);
      index = vsubq_u8(index, vdupq_n_u8(64));
    }
    vst1q_u8(y + at, found);
  }
#endif
  for (; at < count; ++at) y[at] = table[x[at]];
}

template <Isa Target>
void ByteRowKernels<Target>::combine(const ByteCombination& how, const ByteOperand& a, const ByteOperand& b,
                                     uint8_t* y, int64_t count) {
  constexpr int64_t kStep = 2 * kSpan;
  OperandReader left(a);
  OperandReader right(b);
  const ByteEncoder encode(how.result.code);
  const Floats low = splat(how.low);
  const Floats high = splat(how.high);
  const Floats divisor = splat(how.result.scale);
  const bool multiplies = how.multiplies;
  const auto steps = [&](int64_t at) __attribute__((always_inline)) {
    const FloatRow p = left.read(at);
    const FloatRow q = right.read(at);
    const FloatRow result = multiplies ? FloatRow{p.first * q.first, p.second * q.second}
                                       : FloatRow{p.first + q.first, p.second + q.second};
    return FloatRow{between(result.first, low, high) / divisor, between(result.second, low, high) / divisor};
  };
  const int64_t whole = count / kStep * kStep;
  float rooms[2][kStep];
  uint8_t rest[kStep];
  // The second turn is for the end of the row, which goes through copies.
  for (uint8_t* to = y;; to = rest) {
    const int64_t end = to == rest ? kStep : whole;
    for (int64_t at = 0; at < end; at += kStep) encode.two(steps(at), steps(at + kSpan), to + at, kSpan);
    if (to == rest || whole == count) break;
    zero_bytes(rooms, sizeof(rooms));
    left.move_to(rooms[0], whole, count - whole);
    right.move_to(rooms[1], whole, count - whole);
  }
  copy_bytes(y + whole, rest, count - whole);
}

template <Isa Target>
void ByteRowKernels<Target>::pool(const ByteWindow& given, uint8_t* y) {
  // This many bytes can be summed in 32 bits.
  constexpr int64_t kMostSummed = 1 << 22;
  const ByteWindow window = given;
  if (window.takes_largest && window.input == window.result && pool_largest_bytes(window, y)) return;
  const Words flip = splat_word(window.input.code.flip);
  const Words zero = splat_word(window.input.code.zero);
  const ByteEncoder encode(window.result.code);
  for (int64_t channel = 0; channel < window.channels; channel += kSpan) {
    const int64_t count = window.channels - channel;
    const Floats start = splat(window.takes_largest ? -kInfinity : 0);
    FloatRow reals = {start, start};
    for (int64_t line = 0; line < window.lines; ++line) {
      const uint8_t* from = window.first + line * window.line_stride + channel;
      for (int64_t pixel = 0; pixel < window.pixels;) {
        const int64_t end = min(pixel + kMostSummed, window.pixels);
        const Words zeros =
            window.takes_largest ? zero : zero * splat_word(static_cast<int32_t>(end - pixel));
        WordRow total = {splat_word(0), splat_word(0)};
        for (; pixel < end; ++pixel) {
          const WordRow bytes = load_row(from + pixel * window.pixel_stride, count);
          total = window.takes_largest
                      ? WordRow{hn::Max(total.first, bytes.first ^ flip),
                                hn::Max(total.second, bytes.second ^ flip)}
                      : WordRow{total.first + (bytes.first ^ flip), total.second + (bytes.second ^ flip)};
        }
        const FloatRow more = {hn::ConvertTo(kF32, total.first - zeros),
                               hn::ConvertTo(kF32, total.second - zeros)};
        reals = window.takes_largest
                    ? FloatRow{hn::Max(reals.first, more.first), hn::Max(reals.second, more.second)}
                    : FloatRow{reals.first + more.first, reals.second + more.second};
      }
    }
    const auto steps = [&](Floats real) {
      return real * splat(window.input.scale) * splat(window.factor) / splat(window.result.scale);
    };
    reals = {steps(reals.first), steps(reals.second)};
    encode.tile(reals, reals, reals, reals, y + channel, 0, 1, count);
  }
}

template struct ByteRowKernels<kTarget>;

}  // namespace whittle
