// f32 convolutions over channels-last images. Each algorithm packs the weights its own way.
#pragma once

#include "kernels/gemm.hpp"
#include "kernels/window.hpp"

namespace whittle {

struct DepthwiseRow;
struct WinogradTile;

// Weights as ONNX has them: [filters, channels of a group, kernel...].
struct Filters {
  Shape shape;
  int64_t groups = 1;

  int64_t count() const { return shape[0]; }
  int64_t group_channels() const { return shape[1]; }
  int64_t taps() const { return shape.count(2); }
};

// Uninitialized floats that last until the convolution's node ends.
using Scratch = FunctionRef<Status(int64_t count, float*& memory)>;

// An infinite weight times padding is NaN. A kernel that pads otherwise than the general one does must
// decline those.
inline bool all_finite(const float* weights, int64_t count) {
  bool finite = true;
  for (const float weight : Span(weights, count)) finite &= __builtin_isfinite(weight) != 0;
  return finite;
}

// Stands in for a bias that the node lacks.
inline Status zeros_if_null(Scratch scratch, int64_t count, const float*& numbers) {
  if (numbers != nullptr) return {};
  float* zeros = nullptr;
  TRY(scratch(count, zeros));
  zero_bytes(zeros, count * sizeof(float));
  numbers = zeros;
  return {};
}

struct Convolution {
  const Filters& filters;
  const Window& window;
  int64_t batch;
  // The input is [batch, spatial..., channels] with these strides. Only GeneralConv accepts strides that are
  // not dense.
  const float* input;
  Shape input_strides;
  const float* packed;
  // The output is dense. `epilogue.bias` must not be null.
  float* out;
  Epilogue epilogue;
  Workers workers;
  Scratch scratch;
};

// Computes any convolution as a matrix product, whose left rows are the windows of the input. It is
// padded a band at a time.
class GeneralConv {
 public:
  explicit GeneralConv(Isa isa) : gemm_(isa) {}
  explicit GeneralConv(const Gemm& gemm) : gemm_(gemm) {}

  int64_t packed_size(const Filters& filters) const;
  Status pack(const Filters& filters, const float* weights, float* packed) const;
  Status run(const Convolution& conv) const;

 private:
  Gemm gemm_;
};

// One filter for each channel, over one or two axes, without a residual.
class DepthwiseConv {
 public:
  explicit DepthwiseConv(Isa isa);

  int64_t least_channels() const { return least_channels_; }
  static int64_t packed_size(const Filters& filters) { return filters.shape.count(); }
  static Status pack(const Filters& filters, const float* weights, float* packed);
  // Writes one line of the input. Lines are counted through all the images of the batch.
  using MakeLine = FunctionRef<void(int64_t line, float* pixels)>;
  // With `make_line`, the input never exists as a whole: each line is made just before the window reaches it,
  // and is read from the cache. That needs a dilation of 1 along the height.
  Status run(const Convolution& conv, const MakeLine* make_line = nullptr) const;

 protected:
  DepthwiseConv(Isa isa, void (*row)(const DepthwiseRow& row));

 private:
  void (*row_)(const DepthwiseRow& row);
  int64_t least_channels_;
};

// Several filters for each channel. It is a depthwise convolution of the input with its channels repeated,
// and takes no dilation along the height.
class RepeatingConv : public DepthwiseConv {
 public:
  using DepthwiseConv::DepthwiseConv;

  Status run(const Convolution& conv) const;
};

// For groups of 2, 4 or 8 channels and as many filters, which would leave most of a product's tile empty. It
// is a sum of depthwise convolutions, each of which has the channels of every group in another order.
class SmallGroupConv : public DepthwiseConv {
 public:
  explicit SmallGroupConv(Isa isa);

  bool suits(const Filters& filters) const;
  static Status pack(const Filters& filters, const float* weights, float* packed);

 private:
  int64_t largest_group_;
};

using Magnitudes = void (*)(const float* x, int64_t rows, int64_t columns, int32_t* largest);

// Winograd's algorithm for 3x3 kernels with a stride and dilation of 1, which needs a quarter of the
// multiplications. Its transforms mix all the pixels of a tile, so a tile whose pixels differ too much in
// magnitude is computed directly. The weights are therefore packed in both forms, at five times their size.
class WinogradConv {
 public:
  static constexpr int64_t kLeastChannels = 16;

  explicit WinogradConv(Isa isa);

  int64_t packed_size(const Filters& filters) const;
  Status pack(const Filters& filters, const float* weights, float* packed) const;
  Status run(const Convolution& conv) const;

 private:
  int64_t points_size(const Filters& filters) const;
  void convolve_directly(const Convolution& conv, const WinogradTile& tile, const float* pixels,
                         int64_t pixel_stride) const;

  Gemm gemm_;
  GeneralConv general_;
  Magnitudes magnitudes_;
  void (*filter_)(const float* taps, int64_t tap_stride, float* points, int64_t point_stride, int64_t count);
  void (*input_)(const WinogradTile& tile);
  void (*output_)(const WinogradTile& tile);
};

}  // namespace whittle
