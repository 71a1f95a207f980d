// 8-bit depthwise convolution. Each lane of the plane holds a pixel and its right neighbours, so one
// multiply-add takes two or four weights of a line. Pixels keep their zero point, whose share of the sums is
// taken from the bias.
#include "kernels/simd/integer_depthwise.hpp"

#include "kernels/simd/byte_dots.hpp"

namespace whittle {
namespace {

// A pixel takes `Bits` of a lane.
template <int Bits>
WHITTLE_INLINE void fill_plane(const IntegerDepthwise& job, ByteCode code) {
  const Words flip = splat_word(code.flip);
  const Words padding = splat_word(code.zero);
  const int64_t channels = job.channels;
  const int64_t size = job.height * job.width * channels;
  const int64_t plane_width = job.plane_width;
  const int64_t begin = clamp(-job.left, 0, plane_width);
  int32_t* to = job.plane + job.plane_height * plane_width * kSpan;
  // The plane is filled from its end, so that each pixel shifts its right neighbours up in the lane.
  WordRow lanes = {padding, padding};
  const auto put = [&](Words first, Words second) __attribute__((always_inline)) {
    lanes = {hn::ShiftLeft<Bits>(lanes.first) | first, hn::ShiftLeft<Bits>(lanes.second) | second};
    store(lanes, to -= kSpan);
  };
  for (int64_t y = job.top + job.plane_height - 1; y >= job.top; --y) {
    const int64_t end = y >= 0 && y < job.height ? clamp(job.width - job.left, begin, plane_width) : begin;
    int64_t at = (y * job.width + job.left + end - 1) * channels + job.channel;
    for (int64_t x = plane_width; x > end; --x) put(padding, padding);
    for (int64_t x = end; x > begin; --x, at -= channels) {
      // Lanes past the last channel may read the next pixel, but nothing past the image.
      const WordRow pixel = load_row(job.image + at, size - at);
      put(pixel.first ^ flip, pixel.second ^ flip);
    }
    for (int64_t x = begin; x > 0; --x) put(padding, padding);
  }
}

WHITTLE_INLINE void write_pixels(const IntegerDepthwise& job, WordRow a, WordRow b, WordRow c, WordRow d,
                                 int64_t pixel, int64_t left) {
  int32_t sums[IntegerDepthwise::kPixels * kSpan];
  store(a, sums);
  store(b, sums + kSpan);
  store(c, sums + 2 * kSpan);
  store(d, sums + 3 * kSpan);
  // A copy, so that the job's address is not taken, and its members can stay in registers.
  const IntegerOutput result = job.result;
  job.write(result, sums, pixel, min<int64_t>(left, IntegerDepthwise::kPixels), job.channel,
            job.channels - job.channel);
}

// `flip` turns u8 into the bytes that `Sums` multiplies.
template <class Sums, int Bits>
WHITTLE_INLINE void convolve_panel(const IntegerDepthwise job, uint8_t flip) {
  constexpr int kPixels = IntegerDepthwise::kPixels;
  static_assert(kPixels == ByteEncoder::kRows);
  const ByteCode code = {static_cast<uint8_t>(job.code.flip ^ flip),
                         static_cast<uint8_t>(job.code.zero ^ flip)};
  fill_plane<Bits>(job, code);

  static constexpr int32_t kZeros[kSpan] = {};
  Sums shares(kZeros);
  const Words zeros = Bits == 8 ? splat_byte(code.zero) : splat_word(code.zero * 0x10001);
  for (int64_t tap = 0; tap < job.tap_count; ++tap)
    shares.add({zeros, zeros}, load_row(job.weights + tap * kSpan));
  int32_t bias[kSpan];
  const WordRow given = load_row(job.result.bias != nullptr ? job.result.bias + job.channel : kZeros);
  store(WordRow{given.first - shares.total().first, given.second - shares.total().second}, bias);

  const ByteEncoder encode(job.result.code, job.result.bounds);
  const int64_t count = job.channels - job.channel;
  const int64_t step = job.pixel_stride * kSpan;
  int64_t pixel = job.first_pixel;
  for (int64_t y = 0; y < job.out_height; ++y) {
    const int32_t* window = job.plane + y * job.line_stride * job.plane_width * kSpan;
    for (int64_t left = job.out_width; left > 0; left -= kPixels, window += kPixels * step) {
      Sums a(bias);
      Sums b(bias);
      Sums c(bias);
      Sums d(bias);
      int64_t tap = 0;
      do {
        const int32_t* in = window + job.taps[tap] * kSpan;
        const WordRow weights = load_row(job.weights + tap * kSpan);
        a.add(load_row(in), weights);
        b.add(load_row(in + step), weights);
        c.add(load_row(in + 2 * step), weights);
        d.add(load_row(in + 3 * step), weights);
      } while (++tap < job.tap_count);
      if (job.write == nullptr) {
        const float* scales = job.result.scales + job.channel;
        const FloatRow factors = {load(scales), load(scales + kLanes)};
        encode.tile(scaled(a.total(), factors), scaled(b.total(), factors), scaled(c.total(), factors),
                    scaled(d.total(), factors),
                    static_cast<uint8_t*>(job.result.data) + pixel * job.channels + job.channel, job.channels,
                    left, count);
      } else {
        write_pixels(job, a.total(), b.total(), c.total(), d.total(), pixel, left);
      }
      pixel += min<int64_t>(left, kPixels);
    }
  }
}

}  // namespace

template <Isa Target>
void IntegerDepthwiseKernels<Target>::pairs(const IntegerDepthwise& job) {
  convolve_panel<RowSums, 16>(job, 0);
}

template <Isa Target>
ConvolveDepthwise IntegerDepthwiseKernels<Target>::quads() {
#ifdef WHITTLE_EXACT_DOTS
  return [](const IntegerDepthwise& job) { convolve_panel<RowDots, 8>(job, kDotFlip); };
#else
  return nullptr;
#endif
}

template struct IntegerDepthwiseKernels<kTarget>;

}  // namespace whittle
