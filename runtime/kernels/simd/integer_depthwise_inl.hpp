// 8-bit depthwise convolution. Each lane of the plane holds a pixel and its right neighbour, so one
// multiply-add takes two weights of a line.
#pragma once

#include "kernels/simd/integer_vectors.hpp"

namespace whittle {
namespace {

WHITTLE_INLINE void fill_plane(const IntegerDepthwise& job) {
  const ByteDecoder decode(job.code);
  const int64_t count = min(job.channels - job.channel, kSpan);
  const int64_t channels = job.channels;
  const int64_t plane_width = job.plane_width;
  const Words low_half = splat_word(0xffff);
  int32_t* to = job.plane;
  for (int64_t y = job.top; y < job.top + job.plane_height; ++y) {
    // A line is filled from its end, and each pixel shifts the previous one into the upper half.
    const bool inside = y >= 0 && y < job.height;
    const int64_t begin = clamp(-job.left, 0, plane_width);
    const int64_t end = inside ? clamp(job.width - job.left, begin, plane_width) : begin;
    Words pairs[2] = {hn::Zero(kI32), hn::Zero(kI32)};
    int64_t x = plane_width - 1;
    const auto put = [&](Words first, Words second) {
      store(pairs[0] = hn::ShiftLeft<16>(pairs[0]) | first, to + x * kSpan);
      store(pairs[1] = hn::ShiftLeft<16>(pairs[1]) | second, to + x * kSpan + kLanes);
    };
    for (; x >= end; --x) put(hn::Zero(kI32), hn::Zero(kI32));
    const uint8_t* const image = job.image;
    uint8_t some[kSpan] = {};
    for (int64_t at = (y * job.width + job.left + x) * channels + job.channel; x >= begin;
         --x, at -= channels) {
      const uint8_t* from = image + at;
      if (count < kSpan) {
        for (int64_t i = 0; i < count; ++i) static_cast<volatile uint8_t*>(some)[i] = from[i];
        from = some;
      }
      put(decode(from) & low_half, decode(from + kLanes) & low_half);
    }
    for (; x >= 0; --x) put(hn::Zero(kI32), hn::Zero(kI32));
    to += plane_width * kSpan;
  }
}

}  // namespace

template <Isa Target>
void Simd<Target>::integer_depthwise(const IntegerDepthwise& given) {
  constexpr int kPixels = IntegerDepthwise::kPixels;
  fill_plane(given);
  const IntegerDepthwise job = given;
  const ByteEncoder encode(job.result.code);
  const int32_t* bias = job.result.bias + job.channel;
  const float* scales = job.result.scales + job.channel;
  const int64_t count = job.channels - job.channel;
  const int64_t step = job.pixel_stride * kSpan;
  uint8_t* out = job.result.out + job.channel;
  for (int64_t y = 0; y < job.out_height; ++y) {
    const int32_t* window = job.plane + y * job.line_stride * job.plane_width * kSpan;
    for (int64_t left = job.out_width; left > 0; left -= kPixels, window += kPixels * step) {
      PairSums sums[kPixels][2];
      WHITTLE_UNROLL for (auto& pixel : sums) {
        pixel[0].clear();
        pixel[1].clear();
      }
      int64_t tap = 0;
      do {
        const int32_t* in = window + job.taps[tap] * kSpan;
        const Words first = load(job.weights + tap * kSpan);
        const Words second = load(job.weights + tap * kSpan + kLanes);
        WHITTLE_UNROLL for (int pixel = 0; pixel < kPixels; ++pixel) {
          sums[pixel][0].add(load(in + pixel * step), first);
          sums[pixel][1].add(load(in + pixel * step + kLanes), second);
        }
      } while (++tap < job.tap_count);
      WHITTLE_UNROLL for (int pixel = 0; pixel < kPixels; ++pixel) {
        if (pixel >= left) break;
        const auto scaled = [&](int half) {
          return hn::ConvertTo(kF32, sums[pixel][half].total() + load(bias + half * kLanes)) *
                 load(scales + half * kLanes);
        };
        encode(scaled(0), scaled(1), out, count);
        out += job.channels;
      }
    }
  }
}

}  // namespace whittle
