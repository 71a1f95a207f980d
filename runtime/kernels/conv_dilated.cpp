#include "kernels/conv_dilated.hpp"

#include "kernels/pieces.hpp"
#include "kernels/simd/rows.hpp"

namespace whittle {

// Some lines of one image's output, which stay in the cache while the taps are added to them.
struct DilatedConv::Band {
  const float* image;
  int64_t first;
  int64_t end;
  float* out;
  // As large as the lines.
  float* products;
  Workers workers;
};

DilatedConv::DilatedConv(Isa isa)
    : gemm_(isa), add_(WHITTLE_SIMD(isa, RowKernels, add)), clamp_(WHITTLE_SIMD(isa, RowKernels, clamp)) {}

Status DilatedConv::pack(const Filters& filters, const float* weights, float* packed) const {
  for (int64_t tap = 0; tap < filters.taps(); ++tap) {
    gemm_.pack(weights + tap, filters.group_channels(), filters.count(), filters.taps(),
               filters.shape.count(1), packed + tap * tap_size(filters));
  }
  return {};
}

void DilatedConv::add_tap(const Convolution& conv, const Band& band, int64_t tap) const {
  const Window& window = conv.window;
  const Shape within = position_of(tap, window.kernel);
  int64_t first[] = {band.first, 0};
  int64_t end[] = {band.end, window.output[1]};
  const float* input = band.image;
  static constexpr int64_t kWholePixel = 0;
  Windows windows{.grid = {}, .strides = {}, .runs = {&kWholePixel, 1}};
  for (int axis = 0; axis < 2; ++axis) {
    const int64_t stride = window.strides[axis];
    const int64_t shift = within[axis] * window.dilations[axis] - window.pads_before[axis];
    first[axis] = max(first[axis], ceil_div(max(-shift, 0), stride));
    end[axis] = min(end[axis], ceil_div(max(window.input[axis] - shift, 0), stride));
    if (first[axis] >= end[axis]) return;
    input += (first[axis] * stride + shift) * conv.input_strides[axis + 1];
    windows.grid.push(end[axis] - first[axis]);
    windows.strides.push(stride * conv.input_strides[axis + 1]);
  }
  const int64_t filters = conv.filters.count();
  gemm_.multiply(band.workers, {.rows = windows.grid.count(),
                                .columns = filters,
                                .depth = conv.filters.group_channels(),
                                .left = input,
                                .packed_right = conv.packed + tap * tap_size(conv.filters),
                                .out = band.products,
                                .out_stride = filters,
                                .windows = &windows});
  const int64_t length = windows.grid[1] * filters;
  band.workers.run(windows.grid[0], [&](int64_t line, int /*worker*/) {
    float* sums = band.out + ((first[0] - band.first + line) * window.output[1] + first[1]) * filters;
    add_(sums, 1, band.products + line * length, 1, sums, length);
  });
}

Status DilatedConv::run(const Convolution& conv) const {
  // Enough to be worth reading the weights for.
  constexpr int64_t kBandPixels = 256;
  const Window& window = conv.window;
  const Epilogue& epilogue = conv.epilogue;
  const int64_t filters = conv.filters.count();
  const int64_t height = window.output[0];
  const int64_t line_size = window.output[1] * filters;
  const int64_t lines = ceil_div(height, ceil_div(window.output.count(), kBandPixels));
  const int64_t in_image = ceil_div(height, lines);
  const Pieces bands(conv.workers, conv.batch * in_image);
  float* products = nullptr;
  TRY(conv.scratch(bands.at_once() * lines * line_size, products));
  bands.run([&](int64_t index, int worker) {
    const int64_t first = index % in_image * lines;
    const int64_t offset = (index / in_image * height + first) * line_size;
    const Band band{conv.input + index / in_image * conv.input_strides[0],
                    first,
                    min(first + lines, height),
                    conv.out + offset,
                    products + worker * lines * line_size,
                    bands.inner()};
    const int64_t count = (band.end - first) * line_size;
    for (int64_t at = 0; at < count; at += filters)
      copy_bytes(band.out + at, epilogue.bias, filters * sizeof(float));
    for (int64_t tap = 0; tap < conv.filters.taps() && !conv.workers.stopping(); ++tap)
      add_tap(conv, band, tap);
    if (epilogue.residual != nullptr) add_(band.out, 1, epilogue.residual + offset, 1, band.out, count);
    const float bounds[] = {epilogue.low, epilogue.high};
    clamp_(band.out, band.out, count, bounds);
    if (epilogue.activation != nullptr)
      epilogue.activation->row(band.out, band.out, count, epilogue.activation->parameters);
  });
  return {};
}

}  // namespace whittle
