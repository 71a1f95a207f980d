// A convolution as one product for each tap, over only those outputs for which the tap is inside the image.
// With the wide dilations of segmentation networks, most of a window is padding.
#pragma once

#include "kernels/conv.hpp"

namespace whittle {

class DilatedConv {
 public:
  // With fewer, adding up the taps' products costs more than is saved.
  static constexpr int64_t kLeastChannels = 128;

  // It takes two spatial axes and one group.
  explicit DilatedConv(Isa isa);

  int64_t packed_size(const Filters& filters) const { return filters.taps() * tap_size(filters); }
  Status pack(const Filters& filters, const float* weights, float* packed) const;
  Status run(const Convolution& conv) const;

 private:
  struct Band;

  int64_t tap_size(const Filters& filters) const {
    return gemm_.packed_size(filters.group_channels(), filters.count());
  }
  void add_tap(const Convolution& conv, const Band& band, int64_t tap) const;

  Gemm gemm_;
  BinaryRow add_;
  UnaryRow clamp_;
};

}  // namespace whittle
