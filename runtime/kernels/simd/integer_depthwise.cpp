// 8-bit depthwise convolution. Each lane of the plane holds a pixel and its right neighbour, so one
// multiply-add takes two weights of a line. Pixels keep their zero point, whose share of the sums is taken
// from the bias.
#include "kernels/simd/integer_depthwise.hpp"

#include "kernels/simd/integer_outputs.hpp"

namespace whittle {
namespace {

WHITTLE_INLINE void fill_plane(const IntegerDepthwise& job) {
  const Words flip = splat_word(job.code.flip);
  const Words padding = splat_word(job.code.zero);
  const int64_t count = min(job.channels - job.channel, kSpan);
  const int64_t channels = job.channels;
  const int64_t plane_width = job.plane_width;
  const int64_t begin = clamp(-job.left, 0, plane_width);
  int32_t* to = job.plane + job.plane_height * plane_width * kSpan;
  // The plane is filled from its end, so that each pixel shifts its right neighbour into the lane's upper
  // half.
  Words pairs[2] = {padding, padding};
  const auto put = [&](Words first, Words second) {
    to -= kSpan;
    store(pairs[0] = hn::ShiftLeft<16>(pairs[0]) | first, to);
    store(pairs[1] = hn::ShiftLeft<16>(pairs[1]) | second, to + kLanes);
  };
  uint8_t some[kSpan] = {};
  for (int64_t y = job.top + job.plane_height - 1; y >= job.top; --y) {
    const int64_t end = y >= 0 && y < job.height ? clamp(job.width - job.left, begin, plane_width) : begin;
    const uint8_t* const image = job.image;
    int64_t at = (y * job.width + job.left + end - 1) * channels + job.channel;
    for (int64_t x = plane_width; x > end; --x) put(padding, padding);
    if (count == kSpan) {
      for (int64_t x = end; x > begin; --x, at -= channels) {
        put(load(image + at) ^ flip, load(image + at + kLanes) ^ flip);
      }
    } else {
      for (int64_t x = end; x > begin; --x, at -= channels) {
        copy_few(some, image + at, count);
        put(load(some) ^ flip, load(some + kLanes) ^ flip);
      }
    }
    for (int64_t x = begin; x > 0; --x) put(padding, padding);
  }
}

WHITTLE_INLINE void add_tap(RowSums& sums, const int32_t* pairs, Words first_weights, Words second_weights) {
  sums.first.add(load(pairs), first_weights);
  sums.second.add(load(pairs + kLanes), second_weights);
}

}  // namespace

template <Isa Target>
void IntegerDepthwiseKernels<Target>::integer_depthwise(const IntegerDepthwise& given) {
  constexpr int kPixels = IntegerDepthwise::kPixels;
  static_assert(kPixels == ByteEncoder::kRows);
  fill_plane(given);
  const IntegerDepthwise job = given;
  int32_t bias[kSpan];
  WHITTLE_UNROLL for (int half = 0; half < 2; ++half) {
    PairSums sum;
    sum.start(load(job.result.bias + job.channel + half * kLanes));
    const Words minus_zero = splat_word(static_cast<int32_t>((-job.code.zero & 0xffffU) * 0x10001U));
    for (int64_t tap = 0; tap < job.tap_count; ++tap)
      sum.add(minus_zero, load(job.weights + tap * kSpan + half * kLanes));
    store(sum.total(), bias + half * kLanes);
  }

  const ByteEncoder encode(job.result.code);
  const float* scales = job.result.scales + job.channel;
  const int64_t count = job.channels - job.channel;
  const int64_t step = job.pixel_stride * kSpan;
  uint8_t* out = static_cast<uint8_t*>(job.result.data) + job.channel;
  for (int64_t y = 0; y < job.out_height; ++y) {
    const int32_t* window = job.plane + y * job.line_stride * job.plane_width * kSpan;
    for (int64_t left = job.out_width; left > 0; left -= kPixels, window += kPixels * step) {
      RowSums a(bias);
      RowSums b(bias);
      RowSums c(bias);
      RowSums d(bias);
      int64_t tap = 0;
      do {
        const int32_t* in = window + job.taps[tap] * kSpan;
        const Words first = load(job.weights + tap * kSpan);
        const Words second = load(job.weights + tap * kSpan + kLanes);
        add_tap(a, in, first, second);
        add_tap(b, in + step, first, second);
        add_tap(c, in + 2 * step, first, second);
        add_tap(d, in + 3 * step, first, second);
      } while (++tap < job.tap_count);
      encode.tile(scaled(a.total(), scales), scaled(b.total(), scales), scaled(c.total(), scales),
                  scaled(d.total(), scales), out, job.channels, left, count);
      out += min<int64_t>(left, kPixels) * job.channels;
    }
  }
}

template <Isa Target>
int IntegerDepthwiseKernels<Target>::lanes() {
  return kLanes;
}

template struct IntegerDepthwiseKernels<kTarget>;

}  // namespace whittle
