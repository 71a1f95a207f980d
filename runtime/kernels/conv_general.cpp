#include "base/tensor.hpp"
#include "kernels/conv.hpp"
#include "kernels/strided.hpp"

namespace whittle {
namespace {

// Points `image` and `strides` to the input with its padding written out and its channels side by side.
Status pad_input(const Convolution& conv, const float*& image, Shape& strides) {
  const Window& window = conv.window;
  Shape shape = window.input;
  shape.insert(0, conv.batch);
  shape.push(conv.filters.groups * conv.filters.group_channels());
  Shape padded = shape;
  for (int axis = 0; axis < window.rank(); ++axis)
    padded[axis + 1] += window.pads_before[axis] + window.pads_after[axis];
  TRY(padded.check());
  strides = padded.strides();
  image = conv.input;
  if (strides == conv.input_strides && !window.padded()) return {};

  float* copy = nullptr;
  TRY(conv.scratch(padded.count(), copy));
  image = copy;
  if (window.padded()) {
    conv.workers.run_ranges(padded.count(), kElementGrain, [&](int64_t begin, int64_t end) {
      zero_bytes(copy + begin, (end - begin) * sizeof(float));
    });
  }
  copy_into_padding(conv.workers, sizeof(float), window, shape, conv.input, conv.input_strides, copy,
                    strides);
  return {};
}

}  // namespace

int64_t GeneralConv::packed_size(const Filters& filters) const {
  return filters.groups * gemm_.packed_size(filters.shape.count(1), filters.count() / filters.groups);
}

Status GeneralConv::pack(const Filters& filters, const float* weights, float* packed) const {
  const int64_t depth = filters.shape.count(1);
  const int64_t columns = filters.count() / filters.groups;
  // The filters are reordered, one panel at a time, from [channel, tap] order to the windows' [tap, channel].
  Tensor reordered;
  TRY(reordered.allocate({}, DType::f32, {gemm_.panel_width(), depth}));
  for (int64_t filter = 0; filter < filters.count(); packed += gemm_.panel_width() * depth) {
    const int64_t width = min(gemm_.panel_width(), columns - filter % columns);
    transpose(Workers(), sizeof(float), {width, filters.group_channels(), filters.taps()}, {0, 2, 1},
              weights + filter * depth, reordered.data());
    gemm_.pack(reordered.data<float>(), depth, width, 1, depth, packed);
    filter += width;
  }
  return {};
}

Status GeneralConv::run(const Convolution& conv) const {
  const Window& window = conv.window;
  const Filters& filters = conv.filters;
  const float* image = nullptr;
  Shape strides;
  TRY(pad_input(conv, image, strides));

  Windows windows{.grid = window.output, .strides = {strides[0]}, .runs = {}};
  windows.grid.insert(0, conv.batch);
  Shape tap_strides;
  for (int axis = 0; axis < window.rank(); ++axis) {
    windows.strides.push(strides[axis + 1] * window.strides[axis]);
    tap_strides.push(strides[axis + 1] * window.dilations[axis]);
  }
  // Taps that are adjacent in memory along the last axis are merged into one run, which matters when there
  // are only three channels.
  Shape taps = window.kernel;
  if (tap_strides.back() == filters.group_channels()) taps[window.rank() - 1] = 1;
  float* memory = nullptr;
  TRY(conv.scratch(2 * taps.count(), memory));
  const Span<int64_t> runs(reinterpret_cast<int64_t*>(memory), taps.count());
  for (size_t run = 0; run < runs.size(); ++run)
    runs[run] = offset_of(position_of(static_cast<int64_t>(run), taps), tap_strides);
  windows.runs = runs;

  const int64_t columns = filters.count() / filters.groups;
  const int64_t depth = filters.shape.count(1);
  for (int64_t group = 0; group < filters.groups; ++group) {
    Product product{.rows = windows.grid.count(),
                    .columns = columns,
                    .depth = depth,
                    .left = image + group * filters.group_channels(),
                    .packed_right = conv.packed + group * gemm_.packed_size(depth, columns),
                    .out = conv.out + group * columns,
                    .out_stride = filters.count(),
                    .epilogue = conv.epilogue,
                    .windows = &windows};
    if (product.epilogue.bias != nullptr) product.epilogue.bias += group * columns;
    if (product.epilogue.residual != nullptr) product.epilogue.residual += group * columns;
    gemm_.multiply(conv.workers, product);
  }
  return {};
}

}  // namespace whittle
