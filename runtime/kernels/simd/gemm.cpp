#include "kernels/simd/gemm.hpp"

#include "kernels/simd/vectors.hpp"

namespace whittle {
namespace {

// Six rows of two vectors take 12 accumulators. With 2 registers for the panel and 1 or 2 for the left
// operand, that fills the 16 registers of AVX2.
constexpr int kTileRows = 6;
constexpr int64_t kPanelWidth = int64_t{2} * kLanes;

// What changes from one tile of a block to the next.
struct Tile {
  const float* const* left;
  int64_t rows;
  const float* panel;
  // The sums start from here; a stride of 0 repeats a bias.
  const float* start;
  int64_t start_stride;
  const float* residual;
  float* out;
  int64_t out_stride;
  const char* prefetch;
  int64_t prefetch_step;
};

// A tile with fewer rows than `Rows` repeats its last row. If `Wide`, the left operand has only one row, and
// the tile's rows stand for neighbouring panels, which keeps the same number of sums in flight.
template <int Rows, bool Wide = false>
[[gnu::noinline]] void multiply_tile(const GemmBlock& block, Tile& tile) {
  const auto at = [&](int row) { return min<int64_t>(row, tile.rows - 1); };
  Floats sums[Rows][2];
  WHITTLE_UNROLL for (int row = 0; row < Rows; ++row) {
    const float* start = tile.start + at(row) * tile.start_stride;
    sums[row][0] = load(start);
    sums[row][1] = load(start + kLanes);
  }

  // The output and residual are prefetched now, so that they arrive while the tile multiplies.
  WHITTLE_UNROLL for (int row = 0; row < Rows; ++row) {
    __builtin_prefetch(tile.out + row * tile.out_stride, 1);
    if (tile.residual != nullptr) __builtin_prefetch(tile.residual + row * tile.out_stride);
  }

  const float* panel = tile.panel;
  const char* prefetch = tile.prefetch;
  const int64_t prefetch_step = tile.prefetch_step;
  const float* left[Rows];
  int64_t panel_offsets[Rows];
  WHITTLE_UNROLL for (int row = 0; row < Rows; ++row) {
    left[row] = tile.left[Wide ? 0 : at(row)];
    panel_offsets[row] = Wide ? at(row) * block.panel_stride : 0;
  }
  const auto step = [&](int64_t k) __attribute__((always_inline)) {
    WHITTLE_UNROLL for (int row = 0; row < Rows; ++row) {
      const Floats factor = splat(left[row][k]);
      sums[row][0] = hn::MulAdd(factor, load(panel + panel_offsets[row]), sums[row][0]);
      sums[row][1] = hn::MulAdd(factor, load(panel + panel_offsets[row] + kLanes), sums[row][1]);
    }
    panel += kPanelWidth;
  };
  for (int64_t run = 0; run < block.run_count; ++run) {
    int64_t k = block.runs[run];
    const int64_t end = k + block.run_length;
    for (; !Wide && k + 2 <= end; k += 2, prefetch += 2 * prefetch_step) {
      __builtin_prefetch(prefetch, 0, 2);
      step(k);
      step(k + 1);
    }
    for (; k != end; ++k) step(k);
  }
  tile.prefetch = prefetch;

  if (tile.residual != nullptr) {
    WHITTLE_UNROLL for (int row = 0; row < Rows; ++row) {
      const float* residual = tile.residual + at(row) * tile.out_stride;
      sums[row][0] += load(residual);
      sums[row][1] += load(residual + kLanes);
    }
  }
  const Floats low = splat(block.low);
  const Floats high = splat(block.high);
  float* const out = tile.out;
  const int64_t out_stride = tile.out_stride;
  const int64_t rows = tile.rows;
  WHITTLE_UNROLL for (int row = 0; row < Rows; ++row) {
    float* to = out + min<int64_t>(row, rows - 1) * out_stride;
    store(between(sums[row][0], low, high), to);
    store(between(sums[row][1], low, high), to + kLanes);
  }
}

constexpr int kShortTileRows = 4;

WHITTLE_INLINE void multiply_rows(const GemmBlock& block, Tile& tile) {
  if (tile.rows > kShortTileRows) {
    multiply_tile<kTileRows>(block, tile);
  } else {
    multiply_tile<kShortTileRows>(block, tile);
  }
}

[[gnu::noinline]] void copy_rows(float* to, int64_t to_stride, const float* from, int64_t from_stride,
                                 int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row, to += to_stride, from += from_stride) {
    int64_t column = 0;
    if (columns >= kLanes) {
      store(load(from), to);
      column = kLanes;
    }
    copy_bytes(to + column, from + column, (columns - column) * sizeof(float));
  }
}

// The last panel may be wider than what is left of the output, so its tiles work on copies.
[[gnu::noinline]] void multiply_edge(const GemmBlock& block, Tile& tile, int64_t columns) {
  float sums[kTileRows * kPanelWidth] = {};
  float residual[kTileRows * kPanelWidth] = {};
  Tile copy = tile;
  copy.start = copy.out = sums;
  copy.start_stride = copy.out_stride = kPanelWidth;
  copy_rows(sums, kPanelWidth, tile.start, tile.start_stride, tile.rows, columns);
  if (tile.residual != nullptr) {
    copy_rows(residual, kPanelWidth, tile.residual, tile.out_stride, tile.rows, columns);
    copy.residual = residual;
  }
  multiply_rows(block, copy);
  copy_rows(tile.out, tile.out_stride, sums, kPanelWidth, tile.rows, columns);
}

}  // namespace

template <Isa Target>
void GemmKernels<Target>::gemm_block(const GemmBlock& block) {
  static constexpr float kZeros[kPanelWidth] = {};
  Tile tile;
  const auto place = [&](int64_t row, int64_t column, int64_t out_stride, int64_t bias_stride) {
    const int64_t offset = row * block.out_stride + column;
    tile.left = block.left + row;
    tile.out = block.out + offset;
    tile.out_stride = out_stride;
    tile.residual = block.residual != nullptr ? block.residual + offset : nullptr;
    tile.start = block.resume ? tile.out : block.bias != nullptr ? block.bias + column : kZeros;
    tile.start_stride = block.resume ? out_stride : block.bias != nullptr ? bias_stride : 0;
  };
  // Each tile of a panel prefetches a share of the next panel.
  tile.prefetch_step = ceil_div<int64_t>(kPanelWidth * sizeof(float), ceil_div(block.rows, kTileRows));

  tile.panel = block.panel;
  for (int64_t column = 0; column < block.columns;) {
    const int64_t columns = block.columns - column;
    tile.prefetch = reinterpret_cast<const char*>(columns > kPanelWidth ? tile.panel + block.panel_stride
                                                                        : block.next_panel);
    int64_t panels = 1;
    if (block.rows == 1 && columns >= kPanelWidth) {
      panels = tile.rows = min<int64_t>(columns / kPanelWidth, kShortTileRows);
      place(0, column, kPanelWidth, kPanelWidth);
      multiply_tile<kShortTileRows, true>(block, tile);
    } else {
      for (int64_t row = 0; row < block.rows; row += tile.rows) {
        // 7 or 8 remaining rows are split as 4 + 3 or 4 + 4, since a tile of fewer than 4 rows takes as long
        // as one of 4.
        const int64_t rows = block.rows - row;
        tile.rows = rows > kTileRows && rows <= int64_t{2} * kShortTileRows ? kShortTileRows
                                                                            : min<int64_t>(rows, kTileRows);
        place(row, column, block.out_stride, 0);
        if (columns < kPanelWidth) {
          multiply_edge(block, tile, columns);
        } else {
          multiply_rows(block, tile);
        }
      }
    }
    column += panels * kPanelWidth;
    tile.panel += panels * block.panel_stride;
  }
}

template <Isa Target>
FloatTile GemmKernels<Target>::tile() {
  return {kTileRows, kPanelWidth, gemm_block};
}

template struct GemmKernels<kTarget>;

}  // namespace whittle
