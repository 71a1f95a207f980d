#include "kernels/conv.hpp"
#include "kernels/simd/depthwise.hpp"
#include "kernels/strided.hpp"

namespace whittle {
namespace {

// Writes the addresses of a line's pixels from `x` to `end`, and returns where the table goes on.
const float** point_at_line(const float** table, const float* pixels, int64_t x, int64_t end, int64_t width,
                            int64_t channels, const float* zeros) {
  for (; x < min<int64_t>(end, 0); ++x) *table++ = zeros;
  for (; x < min(end, width); ++x) *table++ = pixels + x * channels;
  for (; x < end; ++x) *table++ = zeros;
  return table;
}

}  // namespace

DepthwiseConv::DepthwiseConv(Isa isa)
    : DepthwiseConv(isa, WHITTLE_SIMD(isa, DepthwiseKernels, template depthwise<false>)) {}

DepthwiseConv::DepthwiseConv(Isa isa, void (*row)(const DepthwiseRow& row))
    : row_(row), least_channels_(WHITTLE_SIMD(isa, DepthwiseKernels, least_channels)()) {}

Status DepthwiseConv::pack(const Filters& filters, const float* weights, float* packed) {
  transpose(Workers(), sizeof(float), {filters.count(), filters.taps()}, {1, 0}, weights, packed);
  return {};
}

Status DepthwiseConv::run(const Convolution& conv, const MakeLine* make_line) const {
  // With one spatial axis, back(1) is 1, so the input is treated as an image one pixel high.
  const Window& window = conv.window;
  const int64_t channels = conv.filters.count();
  const int64_t height = window.input.back(1);
  const int64_t width = window.input.back();
  const int64_t top = window.rank() > 1 ? window.pads_before[0] : 0;
  const int64_t left = window.pads_before.back();
  const int64_t out_height = window.output.back(1);
  // With one output the stride means nothing, and a huge one would make the table huge.
  const int64_t stride = window.output.back() > 1 ? window.strides.back() : 1;
  const int64_t row_size = window.output.back() * channels;

  const DepthwiseRow pattern{.lines = nullptr,
                             .line_length = (round_up(window.output.back(), kDepthwisePixels) - 1) * stride +
                                            window.extent(window.rank() - 1) + 1,
                             .kernel_height = window.kernel.back(1),
                             .kernel_width = window.kernel.back(),
                             .stride = stride,
                             .dilation = window.dilations.back(),
                             .group_size = conv.filters.group_channels(),
                             .weights = conv.packed,
                             .bias = conv.epilogue.bias,
                             .channels = channels,
                             .out = nullptr,
                             .width = window.output.back(),
                             .low = conv.epilogue.low,
                             .high = conv.epilogue.high};
  constexpr int64_t kFloatsInPointer = 2;
  // Each thread has a table of pixel pointers, padded so that no two threads share a cache line.
  const Shape tables{conv.workers.count(), pattern.kernel_height, pattern.line_length + 8, kFloatsInPointer};
  TRY(tables.check());
  float* table_memory = nullptr;
  const float* zeros = nullptr;
  TRY(conv.scratch(tables.count(), table_memory));
  TRY(zeros_if_null(conv.scratch, channels, zeros));

  const Shape rings{conv.workers.count(), pattern.kernel_height, width, channels};
  TRY(rings.check());
  float* ring_memory = nullptr;
  if (make_line != nullptr) TRY(conv.scratch(rings.count(), ring_memory));

  // With `make_line`, neighbouring tasks both make the input lines that they share, so the rows are split
  // into only a few bands.
  const int64_t rows = conv.batch * out_height;
  const int64_t band =
      make_line == nullptr ? 1 : ceil_div(rows, conv.workers.count() == 1 ? 1 : 2 * conv.workers.count());
  conv.workers.run(ceil_div(rows, band), [&](int64_t task, int worker) {
    auto** const table = reinterpret_cast<const float**>(table_memory + worker * tables.count(1));
    DepthwiseRow row = pattern;
    row.lines = table;
    int64_t last_made = -1;
    for (int64_t index = task * band; index < min(rows, (task + 1) * band); ++index) {
      const float** pixel = table;
      for (int64_t tap = 0; tap < row.kernel_height; ++tap) {
        const int64_t y = index % out_height * window.strides.back(1) + tap * window.dilations.back(1) - top;
        const int64_t inside = y >= 0 && y < height ? width : 0;
        const int64_t line = inside > 0 ? index / out_height * height + y : 0;
        const float* pixels = nullptr;
        if (make_line == nullptr) {
          pixels = conv.input + line * width * channels;
        } else if (inside > 0) {
          float* slot =
              ring_memory + (worker * row.kernel_height + line % row.kernel_height) * width * channels;
          if (line > last_made) (*make_line)(last_made = line, slot);
          pixels = slot;
        }
        pixel = point_at_line(pixel, pixels, -left, row.line_length - left, inside, channels, zeros);
      }
      row.out = conv.out + index * row_size;
      row_(row);
      if (const UnaryKernel* activation = conv.epilogue.activation) {
        activation->row(row.out, row.out, row_size, activation->parameters);
      }
    }
  });
  return {};
}

Status RepeatingConv::run(const Convolution& conv) const {
  const int64_t copies = conv.filters.count() / conv.filters.groups;
  const int64_t length = conv.window.input.back() * conv.filters.groups;
  const auto repeat = [&](int64_t line, float* pixels) {
    const float* from = conv.input + line * length;
    for (int64_t copy = 0; copy < copies; ++copy) {
      for (int64_t at = 0; at < length; ++at) pixels[at * copies + copy] = from[at];
    }
  };
  const MakeLine make_line = repeat;
  return DepthwiseConv::run(conv, &make_line);
}

SmallGroupConv::SmallGroupConv(Isa isa)
    : DepthwiseConv(isa, WHITTLE_SIMD(isa, DepthwiseKernels, template depthwise<true>)),
      largest_group_(WHITTLE_SIMD(isa, DepthwiseKernels, largest_group)()) {}

bool SmallGroupConv::suits(const Filters& filters) const {
  return filters.group_channels() <= largest_group_ && filters.count() >= least_channels();
}

Status SmallGroupConv::pack(const Filters& filters, const float* weights, float* packed) {
  const int64_t size = filters.group_channels();
  const int64_t taps = filters.taps();
  for (int64_t partner = 0; partner < size; ++partner) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      for (int64_t filter = 0; filter < filters.count(); ++filter)
        *packed++ = weights[(filter * size + ((filter ^ partner) & (size - 1))) * taps + tap];
    }
  }
  return {};
}

}  // namespace whittle
