#include "base/tensor.hpp"
#include "kernels/conv.hpp"
#include "kernels/pieces.hpp"
#include "kernels/strided.hpp"

namespace whittle {
namespace {

// About the floats of input in a band, so that its padded copy stays in the L2 cache.
constexpr int64_t kBandFloats = 65536;

// The output is cut into bands: of whole images if they are small, and else of one image's lines.
struct Bands {
  int64_t images = 1;
  int64_t lines = 0;
  int64_t in_image = 1;
  // Of a band's input with its padding written out: [images, spatial..., channels].
  Shape padded;

  Status plan(const Convolution& conv) {
    const Window& window = conv.window;
    padded = {1};
    for (int axis = 0; axis < window.rank(); ++axis)
      padded.push(window.input[axis] + window.pads_before[axis] + window.pads_after[axis]);
    padded.push(conv.filters.groups * conv.filters.group_channels());
    TRY(padded.check());
    const int64_t fitting = kBandFloats / max(padded.count(2), 1);
    // Neighbouring bands both copy the lines that their windows share, so a band is well above that. It also
    // has enough pixels to be worth reading the weights for.
    constexpr int64_t kLeastPixels = 384;
    const int64_t least = ceil_div(kLeastPixels, window.output.count(1));
    const int64_t most = max(max(fitting, 2 * window.extent(0)) / window.strides[0], least);
    in_image = Pieces::even_count(conv.workers, max(window.output[0] / most, 1));
    lines = ceil_div(window.output[0], in_image);
    in_image = ceil_div(window.output[0], lines);
    padded[0] = images = clamp(most / window.output[0], 1, conv.batch);
    if (in_image > 1) padded[1] = (lines - 1) * window.strides[0] + window.extent(0);
    return padded.check();
  }
};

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
  Bands bands;
  TRY(bands.plan(conv));
  // The kernel reads a copy, with the padding written out and the channels side by side, unless the input is
  // so.
  const bool pads = window.padded();
  const bool copies = pads || (conv.input_strides.back() != 1 && bands.padded.back() > 1);
  const Shape strides = copies ? bands.padded.strides() : conv.input_strides;
  const Pieces pieces(conv.workers, ceil_div(conv.batch, bands.images) * bands.in_image);
  const int64_t copy_size = copies ? round_up(bands.padded.count(), kCacheLine / sizeof(float)) : 0;
  float* copy_memory = nullptr;
  TRY(conv.scratch(pieces.at_once() * copy_size, copy_memory));

  Windows windows{.grid = {0}, .strides = {strides[0]}, .runs = {}};
  windows.grid.append(window.output);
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
  // The pixels of a pointwise convolution are evenly spaced rows.
  const bool is_matrix = !copies && filters.taps() == 1 && window.output == window.input &&
                         strides.back() == 1 && strides[window.rank()] == bands.padded.back();
  pieces.run([&](int64_t band, int worker) {
    const int64_t image = band / bands.in_image * bands.images;
    const int64_t line = band % bands.in_image * bands.lines;
    Windows own = windows;
    own.grid[0] = min(bands.images, conv.batch - image);
    own.grid[1] = min(bands.lines, window.output[0] - line);
    const float* input = conv.input + image * conv.input_strides[0];
    if (copies) {
      float* copy = copy_memory + worker * copy_size;
      if (pads) zero_bytes(copy, copy_size * sizeof(float));
      // The lines outside the band count as negative padding.
      Window cut = window;
      cut.pads_before[0] -= line * window.strides[0];
      cut.pads_after[0] = bands.padded[1] - cut.pads_before[0] - window.input[0];
      Shape shape = {own.grid[0]};
      shape.append(window.input);
      shape.push(bands.padded.back());
      copy_into_padding(pieces.inner(), sizeof(float), cut, shape, input, conv.input_strides, copy, strides);
      input = copy;
    } else {
      input += line * windows.strides[1];
    }
    const Pieces groups(pieces.inner(), filters.groups);
    groups.run([&](int64_t group, int /*worker*/) {
      const int64_t offset =
          (image * window.output[0] + line) * window.output.count(1) * filters.count() + group * columns;
      Product product{.rows = own.grid.count(),
                      .columns = columns,
                      .depth = depth,
                      .left = input + group * filters.group_channels(),
                      .left_stride = strides[window.rank()],
                      .packed_right = conv.packed + group * gemm_.packed_size(depth, columns),
                      .out = conv.out + offset,
                      .out_stride = filters.count(),
                      .epilogue = conv.epilogue,
                      .windows = is_matrix ? nullptr : &own};
      product.epilogue.bias += group * columns;
      if (product.epilogue.residual != nullptr) product.epilogue.residual += offset;
      gemm_.multiply(groups.inner(), product);
    });
  });
  return {};
}

}  // namespace whittle
