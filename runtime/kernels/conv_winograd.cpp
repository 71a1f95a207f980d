// A group of 4x4 output tiles at a time: transform their inputs to 36 points, multiply each point's channels
// by that point's weights, and transform back.
#include "base/tensor.hpp"
#include "kernels/conv.hpp"
#include "kernels/simd/blocks.hpp"
#include "kernels/simd/simd.hpp"

namespace whittle {
namespace {

// More tiles reuse each weight more often, and fewer keep the points in a nearer cache.
constexpr int64_t kMostTiles = 54;
// Keeps a tile's points from falling into the same cache sets when the channels are a power of two.
constexpr int64_t kSkew = 16;

struct Corner {
  int64_t image;
  int64_t y;
  int64_t x;
};

}  // namespace

WinogradConv::WinogradConv(Isa isa)
    : gemm_(isa),
      filter_(WHITTLE_SIMD(isa, winograd_filter)),
      input_(WHITTLE_SIMD(isa, winograd_input)),
      output_(WHITTLE_SIMD(isa, winograd_output)) {}

int64_t WinogradConv::packed_size(const Filters& filters) const {
  return kWinogradPoints * gemm_.packed_size(filters.group_channels(), filters.count());
}

Status WinogradConv::pack(const Filters& filters, const float* weights, float* packed) const {
  const int64_t channels = filters.group_channels();
  const int64_t panel = channels * gemm_.panel_width();
  const int64_t matrix = gemm_.packed_size(channels, filters.count());
  // One panel of each tap, then of each half-transformed point.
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

Status WinogradConv::run(const Convolution& conv) const {
  const Window& window = conv.window;
  const Epilogue& epilogue = conv.epilogue;
  const int64_t channels = conv.filters.group_channels();
  const int64_t filters = conv.filters.count();
  const int64_t across = ceil_div(window.output[1], kWinogradOut);
  const int64_t per_image = ceil_div(window.output[0], kWinogradOut) * across;
  const int64_t tiles = conv.batch * per_image;
  const int64_t group = round_up(ceil_div(tiles, ceil_div(tiles, kMostTiles)), kTileRows);
  const auto corner_of = [&](int64_t tile) {
    return Corner{tile / per_image, tile % per_image / across * kWinogradOut, tile % across * kWinogradOut};
  };

  const int64_t in_size = kWinogradPoints * (channels + kSkew) + kSkew;
  const int64_t out_size = kWinogradPoints * (filters + kSkew) + kSkew;
  float* in_points = nullptr;
  TRY(conv.scratch(group * (in_size + out_size) + channels, in_points));
  float* out_points = in_points + group * in_size;
  float* zeros = out_points + group * out_size;
  zero_bytes(zeros, channels * sizeof(float));

  for (int64_t first = 0; first < tiles; first += group) {
    const int64_t count = min(group, tiles - first);
    conv.workers.run(count, [&](int64_t index, int) {
      const Corner corner = corner_of(first + index);
      WinogradTile tile;
      tile.points = in_points + index * in_size;
      tile.point_stride = channels + kSkew;
      tile.channels = channels;
      for (int point = 0; point < kWinogradPoints; ++point) {
        const int64_t y = corner.y + point / kWinogradIn - window.pads_before[0];
        const int64_t x = corner.x + point % kWinogradIn - window.pads_before[1];
        const bool inside = y >= 0 && y < window.input[0] && x >= 0 && x < window.input[1];
        tile.in[point] =
            inside ? conv.input + ((corner.image * window.input[0] + y) * window.input[1] + x) * channels
                   : zeros;
      }
      input_(tile);
    });

    conv.workers.run(kWinogradPoints, [&](int64_t point, int) {
      gemm_.multiply(Workers(), {.rows = count,
                                 .columns = filters,
                                 .depth = channels,
                                 .left = in_points + point * (channels + kSkew),
                                 .left_stride = in_size,
                                 .packed_right = conv.packed + point * gemm_.packed_size(channels, filters),
                                 .out = out_points + point * (filters + kSkew),
                                 .out_stride = out_size});
    });

    conv.workers.run(count, [&](int64_t index, int) {
      const Corner corner = corner_of(first + index);
      const int64_t offset =
          ((corner.image * window.output[0] + corner.y) * window.output[1] + corner.x) * filters;
      WinogradTile tile;
      tile.points = out_points + index * out_size;
      tile.point_stride = filters + kSkew;
      tile.channels = filters;
      tile.out = conv.out + offset;
      tile.out_row_stride = window.output[1] * filters;
      tile.rows = static_cast<int>(min(window.output[0] - corner.y, kWinogradOut));
      tile.columns = static_cast<int>(min(window.output[1] - corner.x, kWinogradOut));
      tile.bias = epilogue.bias;
      tile.residual = epilogue.residual != nullptr ? epilogue.residual + offset : nullptr;
      tile.low = epilogue.low;
      tile.high = epilogue.high;
      output_(tile);
      for (int row = 0; row < tile.rows && epilogue.activation != nullptr; ++row) {
        float* out = tile.out + row * tile.out_row_stride;
        epilogue.activation->row(out, out, tile.columns * filters, epilogue.activation->parameters);
      }
    });
  }
  return {};
}

}  // namespace whittle
