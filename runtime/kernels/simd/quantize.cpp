#include "kernels/simd/quantize.hpp"

#include "kernels/simd/integer_vectors.hpp"

namespace whittle {

template <Isa Target>
void QuantizeKernels<Target>::widen_range(const float* x, size_t count, float* range) {
  Floats low[2] = {splat(range[0]), splat(range[0])};
  Floats high[2] = {splat(range[1]), splat(range[1])};
  size_t at = 0;
  for (; at + kSpan <= count; at += kSpan) {
    WHITTLE_UNROLL for (int half = 0; half < 2; ++half) {
      low[half] = at_most(low[half], load(x + at + half * kLanes));
      high[half] = at_least(high[half], load(x + at + half * kLanes));
    }
  }
  float least = min_of_lanes(hn::Min(low[0], low[1]));
  float most = max_of_lanes(hn::Max(high[0], high[1]));
  for (; at < count; ++at) {
    least = min(least, x[at]);
    most = max(most, x[at]);
  }
  range[0] = least;
  range[1] = most;
}

template <Isa Target>
void QuantizeKernels<Target>::quantize(const float* x, float scale, const ByteCode& code, uint8_t* y,
                                       size_t count) {
  const ByteEncoder encode(code);
  const Floats divisor = splat(scale);
  const auto encode_two = [&](const float* from, uint8_t* to) __attribute__((always_inline)) {
    encode.two({load(from) / divisor, load(from + kLanes) / divisor},
               {load(from + kSpan) / divisor, load(from + kSpan + kLanes) / divisor}, to, kSpan);
  };
  for (; count >= 2 * kSpan; count -= 2 * kSpan, x += 2 * kSpan, y += 2 * kSpan) encode_two(x, y);
  if (count == 0) return;
  float rest[2 * kSpan] = {};
  uint8_t bytes[2 * kSpan];
  copy_bytes(rest, x, count * sizeof(float));
  encode_two(rest, bytes);
  copy_bytes(y, bytes, count);
}

template <Isa Target>
void QuantizeKernels<Target>::dequantize(const uint8_t* x, float scale, const ByteCode& code, float* y,
                                         size_t count) {
  const Words flip = splat_word(code.flip);
  const Words zero = splat_word(code.zero);
  size_t at = 0;
  for (; at + kLanes <= count; at += kLanes)
    store(hn::ConvertTo(kF32, (load(x + at) ^ flip) - zero) * splat(scale), y + at);
  for (; at < count; ++at) y[at] = static_cast<float>((x[at] ^ code.flip) - code.zero) * scale;
}

template <Isa Target>
void QuantizeKernels<Target>::quantize16(const float* x, float scale, int32_t flip, int32_t zero, uint16_t* y,
                                         size_t count) {
  // Adding this rounds to an integer, ties to even, and leaves that in the low bits.
  constexpr float kRounder = 0x1.8p23F;
  constexpr hn::Rebind<uint16_t, decltype(kI32)> kNarrow;
  const Floats low = splat(static_cast<float>(-zero));
  const Floats high = splat(static_cast<float>(UINT16_MAX - zero));
  const auto encode = [&](Floats given, uint16_t* to) __attribute__((always_inline)) {
    const Floats steps = given / splat(scale);
    // NaN gives the lowest number.
    const Floats rounded = at_most(hn::IfThenElse(steps > low, steps, low), high) + splat(kRounder);
    const Words code = hn::BitCast(kI32, rounded) - splat_word(__builtin_bit_cast(int32_t, kRounder) - zero);
    hn::StoreU(hn::DemoteTo(kNarrow, code ^ splat_word(flip)), kNarrow, to);
  };
  for (; count >= kLanes; count -= kLanes, x += kLanes, y += kLanes) encode(load(x), y);
  if (count == 0) return;
  uint16_t rest[kLanes];
  encode(load_some(x, count), rest);
  copy_bytes(y, rest, count * sizeof(uint16_t));
}

template <Isa Target>
void QuantizeKernels<Target>::dequantize16(const uint16_t* x, float scale, int32_t flip, int32_t zero,
                                           float* y, size_t count) {
  constexpr hn::Rebind<uint16_t, decltype(kI32)> kNarrow;
  size_t at = 0;
  for (; at + kLanes <= count; at += kLanes) {
    const Words code = hn::PromoteTo(kI32, hn::LoadU(kNarrow, x + at)) ^ splat_word(flip);
    store(hn::ConvertTo(kF32, code - splat_word(zero)) * splat(scale), y + at);
  }
  for (; at < count; ++at) y[at] = static_cast<float>((x[at] ^ flip) - zero) * scale;
}

template struct QuantizeKernels<kTarget>;

}  // namespace whittle
