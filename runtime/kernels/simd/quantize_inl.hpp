// Conversions between f32, bytes and the sums of integer products.
#pragma once

#include "kernels/simd/integer_vectors.hpp"

namespace whittle {

template <Isa Target>
void Simd<Target>::widen_range(const float* x, size_t count, float* range) {
  Floats low[2] = {splat(range[0]), splat(range[0])};
  Floats high[2] = {splat(range[1]), splat(range[1])};
  size_t at = 0;
  for (; at + kSpan <= count; at += kSpan) {
    WHITTLE_UNROLL for (int half = 0; half < 2; ++half) {
      low[half] = at_most(low[half], load(x + at + half * kLanes));
      high[half] = at_least(high[half], load(x + at + half * kLanes));
    }
  }
  float least = hn::GetLane(hn::MinOfLanes(kF32, hn::Min(low[0], low[1])));
  float most = hn::GetLane(hn::MaxOfLanes(kF32, hn::Max(high[0], high[1])));
  for (; at < count; ++at) {
    least = min(least, x[at]);
    most = max(most, x[at]);
  }
  range[0] = least;
  range[1] = most;
}

template <Isa Target>
void Simd<Target>::quantize(const float* x, float scale, const ByteCode& code, uint8_t* y, size_t count) {
  const ByteEncoder encode(code);
  const Floats divisor = splat(scale);
  for (; count >= kSpan; count -= kSpan, x += kSpan, y += kSpan)
    encode(load(x) / divisor, load(x + kLanes) / divisor, y);
  if (count == 0) return;
  float rest[kSpan] = {};
  copy_bytes(rest, x, count * sizeof(float));
  encode(load(rest) / divisor, load(rest + kLanes) / divisor, y, static_cast<int64_t>(count));
}

template <Isa Target>
void Simd<Target>::dequantize(const uint8_t* x, float scale, const ByteCode& code, float* y, size_t count) {
  const ByteDecoder decode(code);
  size_t at = 0;
  for (; at + kLanes <= count; at += kLanes)
    store(hn::ConvertTo(kF32, decode(x + at)) * splat(scale), y + at);
  for (; at < count; ++at) y[at] = static_cast<float>((x[at] ^ code.flip) - code.zero) * scale;
}

template <Isa Target>
void Simd<Target>::requantize(const IntegerSums& block, const Requantization& how) {
  const ByteEncoder encode(how.code);
  const Words bias[2] = {load(how.bias + block.column), load(how.bias + block.column + kLanes)};
  const Floats scales[2] = {load(how.scales + block.column), load(how.scales + block.column + kLanes)};
  const int64_t stride = how.out_stride;
  const int64_t columns = block.columns;
  uint8_t* out = how.out + block.row * stride + block.column;
  const int32_t* const end = block.sums + block.rows * kSpan;
  for (const int32_t* sums = block.sums; sums != end; sums += kSpan, out += stride) {
    const auto scaled = [&](int half) {
      return hn::ConvertTo(kF32, load(sums + half * kLanes) + bias[half]) * scales[half];
    };
    encode(scaled(0), scaled(1), out, columns);
  }
}

template <Isa Target>
void Simd<Target>::rescale(const IntegerSums& block, const Rescaling& how) {
  for (int64_t first = 0; first < block.columns; first += kLanes) {
    const int64_t column = block.column + first;
    const size_t count = min<int64_t>(block.columns - first, kLanes);
    const Floats scales = load_some(how.scales + column, count);
    // Adding -0 changes nothing, not even the sign of a zero.
    const Floats bias = how.bias != nullptr ? load_some(how.bias + column, count) : splat(-0.0F);
    const int64_t stride = how.out_stride;
    float* out = how.out + block.row * stride + column;
    const int32_t* sums = block.sums + first;
    for (int64_t rows = block.rows; rows > 0; --rows, sums += kSpan, out += stride) {
      const Floats value = hn::ConvertTo(kF32, load(sums)) * scales + bias;
      if (count == kLanes) {
        store(value, out);
      } else {
        store_some(value, out, count);
      }
    }
  }
}

}  // namespace whittle
