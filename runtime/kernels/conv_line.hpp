// Winograd's algorithm for convolutions along one axis with a stride of 1, as in speech models. It needs
// about 0.45 of the multiplications.
//
// The kernel is cut into pieces of about four taps, which count as more channels. Weights are stored as
// GeneralConv packs them, and transformed in each run, so they take no more memory. Runs that are too short
// to repay that, and tiles whose pixels differ too much in magnitude, are computed directly.
#pragma once

#include "kernels/conv.hpp"

namespace whittle {

struct LineTile;

class LineConv {
 public:
  // With fewer, the transforms cost as much as they save.
  static constexpr int64_t kLeastChannels = 48;
  static constexpr int64_t kLeastTaps = 3;

  explicit LineConv(Isa isa);

  int64_t packed_size(const Filters& filters) const { return general_.packed_size(filters) + 1; }
  Status pack(const Filters& filters, const float* weights, float* packed) const;
  Status run(const Convolution& conv) const;

 private:
  struct Place;
  struct Tiling;

  void convolve_directly(const Convolution& conv, const Tiling& tiling, const Place& place,
                         float* pixels) const;
  void transform_weights(const Convolution& conv, const Tiling& tiling, float* points) const;

  Gemm gemm_;
  GeneralConv general_;
  Magnitudes magnitudes_;
  void (*filter_)(const float* taps, int64_t tap_count, const float* factors, float* points,
                  int64_t point_stride, int64_t count);
  void (*input_)(const LineTile& tile);
  void (*output_)(const LineTile& tile);
};

}  // namespace whittle
