// When Winograd's transforms are accurate enough. They mix neighbouring pixels, and neighbouring taps, so a
// small one loses its digits beside a huge one.
#pragma once

#include "kernels/conv.hpp"
#include "kernels/strided.hpp"

namespace whittle {

// Magnitudes are held as the bits of floats, so adding kOctave doubles a magnitude.
inline constexpr int32_t kOctave = 1 << 23;
// Every output of a tile is off by about a millionth of the tile's largest pixel. If that pixel is at most 64
// times the largest pixel in an output's own window, the output keeps four digits.
inline constexpr int32_t kMostSpread = 6 * kOctave;
// 2^50. Sums of products of such pixels and weights are still far from overflowing.
inline constexpr int32_t kLargestMagnitude = (127 + 50) * kOctave;

inline bool is_narrow(int32_t least, int32_t most) {
  return most <= kLargestMagnitude && most - least <= kMostSpread;
}

// Each pixel's largest channel, counted through all the images.
inline Status measure_pixels(Magnitudes magnitudes, const Convolution& conv, const int32_t*& of_pixels) {
  const int64_t channels = conv.filters.group_channels();
  const int64_t pixels = conv.batch * conv.window.input.count();
  float* memory = nullptr;
  TRY(conv.scratch(pixels, memory));
  auto* sizes = reinterpret_cast<int32_t*>(memory);
  conv.workers.run_ranges(pixels, kElementGrain / channels, [&](int64_t begin, int64_t end) {
    magnitudes(conv.input + begin * channels, end - begin, channels, sizes + begin);
  });
  of_pixels = sizes;
  return {};
}

// `packed` is GeneralConv's form of the weights, with panels of `width`.
inline bool has_even_taps(Magnitudes magnitudes, const Filters& filters, int64_t width, const float* packed) {
  const int64_t panel = filters.group_channels() * width;
  int32_t least = kLargestMagnitude;
  int32_t most = 0;
  for (int64_t tap = 0; tap < filters.taps(); ++tap) {
    int32_t of_tap = 0;
    for (int64_t filter = 0, at = tap; filter < filters.count(); filter += width, at += filters.taps()) {
      int32_t of_panel = 0;
      magnitudes(packed + at * panel, 1, panel, &of_panel);
      of_tap = max(of_tap, of_panel);
    }
    least = min(least, of_tap);
    most = max(most, of_tap);
  }
  return is_narrow(least, most);
}

}  // namespace whittle
