// Depthwise convolution: one vector of channels at a time, for seven pixels or along a whole row.
#include "kernels/simd/depthwise.hpp"

#include "kernels/simd/vectors.hpp"

namespace whittle {
namespace {

// Adds `Taps` neighbouring taps, and loads each pixel under them once. `pixels` is a line's table, from the
// first pixel's first tap. One tap can have any stride, and so takes it as `step`.
template <int Taps, int Stride, class Read>
WHITTLE_INLINE void add_taps(Floats (&sums)[kDepthwisePixels], const float* const* pixels, int64_t step,
                             Read read, const float* weights, int64_t channels, const Part& part) {
  Floats taps[Taps];
  WHITTLE_UNROLL for (int tap = 0; tap < Taps; ++tap) taps[tap] = part.load(weights + tap * channels);
  WHITTLE_UNROLL for (int x = 0; x < (kDepthwisePixels - 1) * Stride + Taps; ++x) {
    const Floats in = read(pixels[x * step]);
    WHITTLE_UNROLL for (int tap = 0; tap < Taps; ++tap) {
      const int pixel = (x - tap) / Stride;
      if (x >= tap && (x - tap) % Stride == 0 && pixel < kDepthwisePixels)
        sums[pixel] = hn::MulAdd(in, taps[tap], sums[pixel]);
    }
  }
}

// Slides a square window along the row with its weights in registers, and loads each pixel once.
// `sums[stage]` belongs to the output whose window has just taken in that stage's columns.
template <int Size, int Stride>
[[gnu::noinline]] void slide(const DepthwiseRow& row) {
  constexpr int kStages = (Size + Stride - 1) / Stride;
  const int64_t channels = row.channels;
  const int64_t length = row.line_length;
  const Floats low = splat(row.low);
  const Floats high = splat(row.high);
  for (int64_t next_channel = 0; next_channel < channels; next_channel += kLanes) {
    const int64_t channel = min(next_channel, channels - kLanes);
    Floats weights[Size * Size];
    WHITTLE_UNROLL for (int y = 0; y < Size; ++y) {
      WHITTLE_UNROLL for (int x = 0; x < Size; ++x) weights[y * Size + x] =
          load(row.weights + (y * Size + x) * channels + channel);
    }
    const float* const bias = row.bias + channel;
    Floats sums[kStages];
    WHITTLE_UNROLL for (Floats& sum : sums) sum = splat(0);
    const float* const* column = row.lines;
    float* out = row.out + channel;
    for (int64_t x = 1 - kStages, width = row.width; x < width; ++x, column += Stride) {
      WHITTLE_UNROLL for (int stage = kStages - 1; stage > 0; --stage) sums[stage] = sums[stage - 1];
      sums[0] = load(bias);
      WHITTLE_UNROLL for (int at = 0; at < Size * Stride; ++at) {
        const int y = at % Size;
        const Floats in = load(column[y * length + at / Size] + channel);
        WHITTLE_UNROLL for (int stage = 0; stage < kStages; ++stage) {
          const int tap = stage * Stride + at / Size;
          if (tap < Size) sums[stage] = hn::MulAdd(in, weights[y * Size + tap], sums[stage]);
        }
      }
      if (x < 0) continue;
      store(between(sums[kStages - 1], low, high), out);
      out += channels;
    }
  }
}

// Returns false for a window that the registers cannot hold, or a row too short to repay the first columns.
WHITTLE_INLINE bool try_sliding(const DepthwiseRow& row) {
  const int64_t size = row.kernel_width;
  if (row.kernel_height != size || row.dilation != 1 || row.stride > 2 || row.channels < kLanes ||
      row.width < 3 * (size - 1))
    return false;
  if (size == 3) {
    row.stride == 1 ? slide<3, 1>(row) : slide<3, 2>(row);
    return true;
  }
  if constexpr (kRegisters == 32) {
    if (size == 5) row.stride == 1 ? slide<5, 1>(row) : slide<5, 2>(row);
    return size == 5;
  }
  return false;
}

}  // namespace

template <Isa Target>
template <bool Grouped>
void DepthwiseKernels<Target>::depthwise(const DepthwiseRow& given) {
  if (!Grouped && try_sliding(given)) return;
  // A copy, since a vector store may alias anything and would force the fields to be reloaded.
  const DepthwiseRow row = given;
  const Floats low = splat(row.low);
  const Floats high = splat(row.high);
  const int64_t channels = row.channels;
  const Part part(channels);
  const int64_t in_threes = row.dilation == 1 && row.stride <= 2 ? row.kernel_width / 3 * 3 : 0;

  for (int64_t x = 0; x < row.width; x += kDepthwisePixels) {
    for (int64_t next_channel = 0; next_channel < channels; next_channel += kLanes) {
      // The last vector of channels is shifted back to stay in bounds, and so computes some outputs twice.
      const int64_t channel = max(min(next_channel, channels - kLanes), 0);
      Floats sums[kDepthwisePixels];
      WHITTLE_UNROLL for (Floats& sum : sums) sum = part.load(row.bias + channel);
      const float* weights = row.weights + channel;
      for (int32_t partner = 0; partner < (Grouped ? row.group_size : 1); ++partner) {
        const auto lanes = hn::IndicesFromVec(kF32, hn::Iota(kI32, 0) ^ hn::Set(kI32, partner));
        const auto read = [&](const float* pixel) {
          const Floats in = part.load(pixel + channel);
          return Grouped ? hn::TableLookupLanes(in, lanes) : in;
        };
        const float* const* line = row.lines + x * row.stride;
        for (int64_t y = 0; y < row.kernel_height; ++y, line += row.line_length) {
          int64_t tap = 0;
          for (; tap < in_threes; tap += 3, weights += 3 * channels) {
            if (row.stride == 1) {
              add_taps<3, 1>(sums, line + tap, 1, read, weights, channels, part);
            } else {
              add_taps<3, 2>(sums, line + tap, 1, read, weights, channels, part);
            }
          }
          for (; tap < row.kernel_width; ++tap, weights += channels)
            add_taps<1, 1>(sums, line + tap * row.dilation, row.stride, read, weights, channels, part);
        }
      }
      float* out = row.out + x * channels + channel;
      WHITTLE_UNROLL for (int pixel = 0; pixel < kDepthwisePixels; ++pixel, out += channels) {
        if (x + pixel < row.width) part.store(between(sums[pixel], low, high), out);
      }
    }
  }
}

template <Isa Target>
int DepthwiseKernels<Target>::least_channels() {
  return kHasFreeMasks ? 1 : kLanes;
}

template <Isa Target>
int DepthwiseKernels<Target>::largest_group() {
  return kLanes;
}

template struct DepthwiseKernels<kTarget>;
template void DepthwiseKernels<kTarget>::depthwise<false>(const DepthwiseRow& given);
template void DepthwiseKernels<kTarget>::depthwise<true>(const DepthwiseRow& given);

}  // namespace whittle
