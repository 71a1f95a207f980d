// Works on a group of 4x4 output tiles at a time: transforms each tile's input to 36 points, multiplies each
// point's channels by that point's weights, and transforms back.
#include "base/tensor.hpp"
#include "kernels/conv.hpp"
#include "kernels/magnitudes.hpp"
#include "kernels/pieces.hpp"
#include "kernels/simd/winograd.hpp"

namespace whittle {
namespace {

// The most tiles in a group. More tiles reuse each weight more often, and fewer keep the points in a nearer
// cache.
constexpr int64_t kMostTiles = 60;
// Up to this many weights for each point, all of them stay in the L2 cache beside a small group.
constexpr int64_t kCachedWeights = 4096;
constexpr int64_t kSmallGroup = 24;
// The floats of a cache line. Points are an odd number of lines apart, which keeps them from falling into the
// same cache sets when the number of channels is a power of two.
constexpr int64_t kSkew = 16;

struct Corner {
  int64_t image;
  int64_t y;
  int64_t x;
};

// Whether the transforms are accurate enough for a tile with pixels of these magnitudes and `rows` by
// `columns` outputs.
bool is_even(const int32_t (&pixels)[kWinogradPoints], int rows, int columns) {
  int32_t most = 0;
  for (const int32_t pixel : pixels) most = max(most, pixel);
  int32_t least = most;
  for (int y = 0; y < rows; ++y) {
    int32_t down[kWinogradIn];
    for (int x = 0, at = y * kWinogradIn; x < kWinogradIn; ++x, ++at)
      down[x] = max(max(pixels[at], pixels[at + kWinogradIn]), pixels[at + 2 * kWinogradIn]);
    for (int x = 0; x < columns; ++x) least = min(least, max(max(down[x], down[x + 1]), down[x + 2]));
  }
  return is_narrow(least, most);
}

}  // namespace

WinogradConv::WinogradConv(Isa isa)
    : gemm_(isa),
      general_(isa),
      magnitudes_(WHITTLE_SIMD(isa, WinogradKernels, magnitudes)),
      filter_(WHITTLE_SIMD(isa, WinogradKernels, winograd_filter)),
      input_(WHITTLE_SIMD(isa, WinogradKernels, winograd_input)),
      output_(WHITTLE_SIMD(isa, WinogradKernels, winograd_output)) {}

int64_t WinogradConv::points_size(const Filters& filters) const {
  return kWinogradPoints * gemm_.packed_size(filters.group_channels(), filters.count());
}

// The packed form holds the points' weights, then GeneralConv's weights, then a flag that says whether the
// transforms are accurate enough for these weights.
int64_t WinogradConv::packed_size(const Filters& filters) const {
  return points_size(filters) + general_.packed_size(filters) + 1;
}

Status WinogradConv::pack(const Filters& filters, const float* weights, float* packed) const {
  const int64_t channels = filters.group_channels();
  const int64_t panel = channels * gemm_.panel_width();
  float* direct = packed + points_size(filters);
  TRY(general_.pack(filters, weights, direct));
  direct[general_.packed_size(filters)] =
      has_even_taps(magnitudes_, filters, gemm_.panel_width(), direct) ? 1 : 0;

  const int64_t matrix = gemm_.packed_size(channels, filters.count());
  // The scratch holds one panel for each of the 9 taps, then one for each of the 18 half-transformed points.
  Tensor scratch;
  TRY(scratch.allocate({}, DType::f32, {9 + 3 * kWinogradIn, panel}));
  auto* taps = scratch.data<float>();
  float* half = taps + 9 * panel;
  for (int64_t filter = 0; filter < filters.count(); filter += gemm_.panel_width(), packed += panel) {
    for (int64_t tap = 0; tap < 9; ++tap) {
      gemm_.pack(weights + filter * channels * 9 + tap, channels,
                 min(gemm_.panel_width(), filters.count() - filter), 9, channels * 9, taps + tap * panel);
    }
    filter_(taps, 3 * panel, half, 3 * panel, 3 * panel);
    for (int64_t y = 0; y < kWinogradIn; ++y)
      filter_(half + y * 3 * panel, panel, packed + y * kWinogradIn * matrix, matrix, panel);
  }
  return {};
}

// `pixels` holds the tile's 6x6 input pixels, padding included.
void WinogradConv::convolve_directly(const Convolution& conv, const WinogradTile& tile, const float* pixels,
                                     int64_t pixel_stride) const {
  int64_t taps[9];
  for (int tap = 0; tap < 9; ++tap) taps[tap] = (tap / 3 * kWinogradIn + tap % 3) * pixel_stride;
  const Windows windows{.grid = {tile.columns}, .strides = {pixel_stride}, .runs = {taps, 9}};
  for (int64_t row = 0; row < tile.rows; ++row) {
    Product product{.rows = tile.columns,
                    .columns = tile.channels,
                    .depth = conv.filters.shape.count(1),
                    .left = pixels + row * kWinogradIn * pixel_stride,
                    .packed_right = conv.packed + points_size(conv.filters),
                    .out = tile.out + row * tile.out_row_stride,
                    .out_stride = tile.channels,
                    .epilogue = conv.epilogue,
                    .windows = &windows};
    if (tile.residual != nullptr) product.epilogue.residual = tile.residual + row * tile.out_row_stride;
    gemm_.multiply(Workers(), product);
  }
}

Status WinogradConv::run(const Convolution& conv) const {
  if (conv.packed[packed_size(conv.filters) - 1] == 0) {
    Convolution direct = conv;
    direct.packed += points_size(conv.filters);
    return general_.run(direct);
  }
  const Window& window = conv.window;
  const Epilogue& epilogue = conv.epilogue;
  const int64_t channels = conv.filters.group_channels();
  const int64_t filters = conv.filters.count();
  const int64_t across = ceil_div(window.output[1], kWinogradOut);
  const int64_t per_image = ceil_div(window.output[0], kWinogradOut) * across;
  const int64_t tiles = conv.batch * per_image;
  const int64_t most = channels * filters <= kCachedWeights ? kSmallGroup : kMostTiles;
  const int64_t group =
      round_up(ceil_div(tiles, Pieces::even_count(conv.workers, ceil_div(tiles, most))), gemm_.tile_rows());
  const Pieces groups(conv.workers, ceil_div(tiles, group));
  const Workers workers = groups.inner();
  const auto corner_of = [&](int64_t tile) {
    return Corner{tile / per_image, tile % per_image / across * kWinogradOut, tile % across * kWinogradOut};
  };

  const int64_t in_stride = round_up(channels, kSkew) | kSkew;
  const int64_t out_stride = round_up(filters, kSkew) | kSkew;
  const int64_t in_size = kWinogradPoints * in_stride + kSkew;
  const int64_t out_size = kWinogradPoints * out_stride + kSkew;
  const int64_t group_size = group * (in_size + out_size);
  float* all_points = nullptr;
  TRY(conv.scratch(groups.at_once() * group_size + channels, all_points));
  float* zeros = all_points + groups.at_once() * group_size;
  zero_bytes(zeros, channels * sizeof(float));

  const int32_t* magnitudes = nullptr;
  TRY(measure_pixels(magnitudes_, conv, magnitudes));
  const auto extent = [&](int axis, int64_t start) {
    return static_cast<int>(min(window.output[axis] - start, kWinogradOut));
  };

  groups.run([&](int64_t piece, int worker) {
    float* in_points = all_points + worker * group_size;
    float* out_points = in_points + group * in_size;
    const int64_t first = piece * group;
    const int64_t count = min(group, tiles - first);
    bool transformed[kMostTiles];
    workers.run(count, [&](int64_t index, int) {
      const Corner corner = corner_of(first + index);
      WinogradTile tile;
      tile.points = in_points + index * in_size;
      tile.point_stride = in_stride;
      tile.channels = channels;
      int32_t sizes[kWinogradPoints];
      const int64_t top = corner.y - window.pads_before[0];
      const int64_t left = corner.x - window.pads_before[1];
      int point = 0;
      for (int64_t y = top; y < top + kWinogradIn; ++y) {
        for (int64_t x = left; x < left + kWinogradIn; ++x, ++point) {
          const bool inside = y >= 0 && y < window.input[0] && x >= 0 && x < window.input[1];
          const int64_t pixel = (corner.image * window.input[0] + y) * window.input[1] + x;
          tile.in[point] = inside ? conv.input + pixel * channels : zeros;
          sizes[point] = inside ? magnitudes[pixel] : 0;
        }
      }
      transformed[index] = is_even(sizes, extent(0, corner.y), extent(1, corner.x));
      if (transformed[index]) return input_(tile);
      // This tile will be computed directly, so its pixels are stored where its points would be. The products
      // below still run over them, but those results are ignored.
      for (point = 0; point < kWinogradPoints; ++point)
        copy_bytes(tile.points + point * tile.point_stride, tile.in[point], channels * sizeof(float));
    });

    workers.run(kWinogradPoints, [&](int64_t point, int) {
      gemm_.multiply(Workers(), {.rows = count,
                                 .columns = filters,
                                 .depth = channels,
                                 .left = in_points + point * in_stride,
                                 .left_stride = in_size,
                                 .packed_right = conv.packed + point * gemm_.packed_size(channels, filters),
                                 .out = out_points + point * out_stride,
                                 .out_stride = out_size});
    });

    workers.run(count, [&](int64_t index, int) {
      const Corner corner = corner_of(first + index);
      const int64_t offset =
          ((corner.image * window.output[0] + corner.y) * window.output[1] + corner.x) * filters;
      WinogradTile tile;
      tile.points = out_points + index * out_size;
      tile.point_stride = out_stride;
      tile.channels = filters;
      tile.out = conv.out + offset;
      tile.out_row_stride = window.output[1] * filters;
      tile.rows = extent(0, corner.y);
      tile.columns = extent(1, corner.x);
      tile.bias = epilogue.bias;
      tile.residual = epilogue.residual != nullptr ? epilogue.residual + offset : nullptr;
      tile.low = epilogue.low;
      tile.high = epilogue.high;
      if (!transformed[index]) return convolve_directly(conv, tile, in_points + index * in_size, in_stride);
      output_(tile);
      for (int row = 0; row < tile.rows && epilogue.activation != nullptr; ++row) {
        float* out = tile.out + row * tile.out_row_stride;
        epilogue.activation->row(out, out, tile.columns * filters, epilogue.activation->parameters);
      }
    });
  });
  return {};
}

}  // namespace whittle
