// Depthwise convolution: four pixels by two vectors of channels at a time.
#include "kernels/simd/depthwise.hpp"

#include "kernels/simd/vectors.hpp"

namespace whittle {

template <Isa Target>
void DepthwiseKernels<Target>::depthwise(const DepthwiseRow& row) {
  constexpr int kPixels = 4;
  constexpr int64_t kChannels = int64_t{2} * kLanes;
  const Floats low = splat(row.low);
  const Floats high = splat(row.high);
  const int64_t channels = row.channels;
  // The last group of pixels or channels is shifted back to stay in bounds, and so computes some outputs
  // twice.
  const int64_t step = row.width < kPixels ? 0 : 1;
  const int64_t in_step = step * row.stride;
  const int64_t out_step = step * channels;
  const int64_t group = step * (kPixels - 1) + 1;

  for (int64_t next_x = 0; next_x < row.width; next_x += group) {
    const int64_t x = min(next_x, row.width - group);
    for (int64_t next_channel = 0; next_channel < channels; next_channel += kChannels) {
      const int64_t channel = min(next_channel, channels - kChannels);
      Floats sums[kPixels][2];
      WHITTLE_UNROLL for (auto& pixel : sums) {
        pixel[0] = load(row.bias + channel);
        pixel[1] = load(row.bias + channel + kLanes);
      }
      const float* weights = row.weights + channel;
      for (int64_t line = 0; line < row.kernel_height; ++line) {
        const float* const* tap = row.lines + line * row.line_length + x * row.stride;
        for (int64_t left = row.kernel_width; left > 0; --left, tap += row.dilation, weights += channels) {
          const Floats first = load(weights);
          const Floats second = load(weights + kLanes);
          WHITTLE_UNROLL for (int pixel = 0; pixel < kPixels; ++pixel) {
            const float* in = tap[pixel * in_step] + channel;
            sums[pixel][0] = hn::MulAdd(load(in), first, sums[pixel][0]);
            sums[pixel][1] = hn::MulAdd(load(in + kLanes), second, sums[pixel][1]);
          }
        }
      }
      float* out = row.out + x * channels + channel;
      WHITTLE_UNROLL for (int pixel = 0; pixel < kPixels; ++pixel) {
        store(between(sums[pixel][0], low, high), out + pixel * out_step);
        store(between(sums[pixel][1], low, high), out + pixel * out_step + kLanes);
      }
    }
  }
}

template <Isa Target>
int DepthwiseKernels<Target>::lanes() {
  return kLanes;
}

template struct DepthwiseKernels<kTarget>;

}  // namespace whittle
