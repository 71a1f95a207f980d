#include "kernels/simd/gemm.hpp"

#include "kernels/simd/vectors.hpp"

namespace whittle {
namespace {

// Six rows of two vectors take 12 accumulators. With 2 registers for the panel and 1 or 2 for the left
// operand, that fills the 16 registers of AVX2. With 32 registers, twice the rows halve the reading of
// panels.
constexpr int kTileRows = 6;
constexpr int kTallTileRows = kRegisters == 32 ? 2 * kTileRows : kTileRows;
constexpr int kShortTileRows = 4;
constexpr int64_t kPanelWidth = int64_t{2} * kLanes;

// What changes from one tile of a block to the next.
struct Tile {
  const float* const* left;
  int64_t rows;
  // Only with kHasFreeMasks can these be fewer than the panel's.
  int64_t columns;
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
template <int Rows, int Vectors = 2, bool Wide = false>
[[gnu::noinline]] void multiply_tile(const GemmBlock& block, Tile& tile) {
  constexpr int kLeastRows = Vectors == 1 || Rows == kShortTileRows ? 1 : Rows == kTileRows ? Rows - 1 : Rows;
  const int64_t rows = tile.rows;
  const int64_t out_stride = tile.out_stride;
  const auto is_new = [&](int row) { return row < kLeastRows || row < rows; };
  const Part parts[] = {Part(tile.columns), Part(tile.columns - kLanes)};
  const auto each_row = [&](auto* at, int64_t stride, auto visit) __attribute__((always_inline)) {
    WHITTLE_UNROLL for (int row = 0; row < Rows; ++row) {
      if (row > 0 && is_new(row)) at += stride;
      WHITTLE_UNROLL for (int vector = 0; vector < Vectors; ++vector)
          visit(row, vector, at + vector * kLanes);
    }
  };
  Floats sums[Rows][Vectors];
  each_row(tile.start, tile.start_stride,
           [&](int row, int vector, const float* at) { sums[row][vector] = parts[vector].load(at); });

  // The output and residual are prefetched now, so that they arrive while the tile multiplies.
  const float* const residual = tile.residual;
  for (int64_t row = 0, at = 0; row < rows; ++row, at += out_stride) {
    WHITTLE_UNROLL for (int64_t line = 0; line < int64_t{Vectors} * kLanes;
                        line += kCacheLine / sizeof(float)) {
      __builtin_prefetch(tile.out + at + line, 1);
      if (residual != nullptr) __builtin_prefetch(residual + at + line);
    }
  }

  const float* panel = tile.panel;
  const float* left[Rows];
  int64_t panel_offsets[Rows];
  WHITTLE_UNROLL for (int row = 0; row < Rows; ++row) {
    const int64_t given = is_new(row) ? row : rows - 1;
    left[row] = tile.left[Wide ? 0 : given];
    panel_offsets[row] = Wide ? given * block.panel_stride : 0;
  }
  const auto step = [&](int64_t k) __attribute__((always_inline)) {
    WHITTLE_UNROLL for (int row = 0; row < Rows; ++row) {
      const Floats factor = splat(left[row][k]);
      WHITTLE_UNROLL for (int vector = 0; vector < Vectors; ++vector) sums[row][vector] =
          hn::MulAdd(factor, load(panel + panel_offsets[row] + vector * kLanes), sums[row][vector]);
    }
    panel += kPanelWidth;
  };
  const char* prefetch = tile.prefetch;
  const int64_t prefetch_step = tile.prefetch_step;
  for (int64_t run = 0; run < block.run_count; ++run) {
    int64_t k = block.runs[run];
    const int64_t end = k + block.run_length;
    // With 32 registers a step is long enough to hide the loop's own instructions.
    for (; kRegisters == 16 && !Wide && k + 2 <= end; k += 2, prefetch += 2 * prefetch_step) {
      __builtin_prefetch(prefetch, 0, 2);
      step(k);
      step(k + 1);
    }
    for (; k != end; ++k, prefetch += prefetch_step) {
      if (kRegisters == 32 && !Wide) __builtin_prefetch(prefetch, 0, 2);
      step(k);
    }
  }
  tile.prefetch = prefetch;

  if (residual != nullptr) {
    each_row(residual, out_stride,
             [&](int row, int vector, const float* at) { sums[row][vector] += parts[vector].load(at); });
  }
  const Floats low = splat(block.low);
  const Floats high = splat(block.high);
  each_row(tile.out, out_stride, [&](int row, int vector, float* at) {
    parts[vector].store(between(sums[row][vector], low, high), at);
  });
}

WHITTLE_INLINE bool is_narrow(int64_t columns) { return kHasFreeMasks && columns <= kLanes; }

// The rows of the next tile, out of those that are left.
WHITTLE_INLINE int64_t next_rows(int64_t rows, int64_t columns, bool crowded) {
  if (is_narrow(columns)) return min<int64_t>(rows, kTallTileRows);
  // A tile of fewer than 4 rows takes as long as one of 4, so no split leaves just 1 or 2.
  if (!crowded && (rows == kTallTileRows || rows > kTallTileRows + 2)) return kTallTileRows;
  return rows == kTileRows + 1 || rows == kTileRows + 2 ? kShortTileRows : min<int64_t>(rows, kTileRows);
}

WHITTLE_INLINE void multiply_rows(const GemmBlock& block, Tile& tile) {
  if (is_narrow(tile.columns)) {
    multiply_tile<kTallTileRows, 1>(block, tile);
  } else if (kTallTileRows > kTileRows && tile.rows == kTallTileRows) {
    multiply_tile<kTallTileRows>(block, tile);
  } else if (tile.rows > kShortTileRows) {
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
    if (column < columns) copy_bytes(to + column, from + column, (columns - column) * sizeof(float));
  }
}

// The last panel may be wider than what is left of the output. Without masks, its tiles work on copies.
[[gnu::noinline]] void multiply_edge(const GemmBlock& block, Tile& tile) {
  float sums[kTallTileRows * kPanelWidth] = {};
  float residual[kTallTileRows * kPanelWidth] = {};
  Tile copy = tile;
  copy.start = copy.out = sums;
  copy.start_stride = copy.out_stride = kPanelWidth;
  copy_rows(sums, kPanelWidth, tile.start, tile.start_stride, tile.rows, tile.columns);
  if (tile.residual != nullptr) {
    copy_rows(residual, kPanelWidth, tile.residual, tile.out_stride, tile.rows, tile.columns);
    copy.residual = residual;
  }
  multiply_rows(block, copy);
  copy_rows(tile.out, tile.out_stride, sums, kPanelWidth, tile.rows, tile.columns);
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
  // Rows that are a multiple of 4 KB apart share a set of the L1 cache, which on many CPUs holds only 8
  // lines.
  const bool crowded = kTallTileRows > 8 && block.rows > 1 && (block.left[1] - block.left[0]) % 1024 == 0;
  // Each tile of a panel prefetches a share of the next panel.
  tile.prefetch_step = ceil_div<int64_t>(kPanelWidth * sizeof(float),
                                         ceil_div(block.rows, crowded ? kTileRows : kTallTileRows));

  tile.panel = block.panel;
  for (int64_t column = 0; column < block.columns;) {
    const int64_t columns = tile.columns = block.columns - column;
    tile.prefetch = reinterpret_cast<const char*>(columns > kPanelWidth ? tile.panel + block.panel_stride
                                                                        : block.next_panel);
    int64_t panels = 1;
    if (block.rows == 1 && columns >= kPanelWidth) {
      panels = tile.rows = min<int64_t>(columns / kPanelWidth, kShortTileRows);
      place(0, column, kPanelWidth, kPanelWidth);
      multiply_tile<kShortTileRows, 2, true>(block, tile);
    } else {
      for (int64_t row = 0; row < block.rows; row += tile.rows) {
        tile.rows = next_rows(block.rows - row, columns, crowded);
        place(row, column, block.out_stride, 0);
        if (!kHasFreeMasks && columns < kPanelWidth) {
          multiply_edge(block, tile);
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
  return {kTallTileRows, kPanelWidth, gemm_block};
}

template <Isa Target>
void GemmKernels<Target>::thin_block(const GemmBlock& block) {
  const int64_t length = block.run_length;
  const int64_t whole = length / kLanes * kLanes;
  for (int64_t first = 0; first < block.rows; first += kShortTileRows) {
    const float* left[kShortTileRows];
    WHITTLE_UNROLL for (int row = 0; row < kShortTileRows; ++row) left[row] =
        block.left[min(first + row, block.rows - 1)];
    for (int64_t column = 0; column < block.columns; ++column) {
      Floats sums[kShortTileRows] = {splat(0), splat(0), splat(0), splat(0)};
      const float* weights = block.panel + column * block.panel_stride;
      for (int64_t run = 0; run < block.run_count; ++run, weights += length) {
        const auto add = [&](int64_t k, auto read) __attribute__((always_inline)) {
          const Floats factors = read(weights + k);
          WHITTLE_UNROLL for (int row = 0; row < kShortTileRows; ++row) sums[row] =
              hn::MulAdd(read(left[row] + block.runs[run] + k), factors, sums[row]);
        };
        for (int64_t k = 0; k < whole; k += kLanes) add(k, [](const float* from) { return load(from); });
        if (whole < length) add(whole, [&](const float* from) { return load_some(from, length - whole); });
      }
      float totals[kShortTileRows];
      WHITTLE_UNROLL for (int row = 0; row < kShortTileRows; ++row) totals[row] = sum_of_lanes(sums[row]);
      for (int64_t row = first; row < min(first + kShortTileRows, block.rows); ++row) {
        const int64_t at = row * block.out_stride + column;
        float total = totals[row - first];
        total += block.resume ? block.out[at] : block.bias != nullptr ? block.bias[column] : 0;
        if (block.residual != nullptr) total += block.residual[at];
        total = total < block.low ? block.low : total;
        block.out[at] = total > block.high ? block.high : total;
      }
    }
  }
}

template <Isa Target>
FloatTile GemmKernels<Target>::thin_tile() {
  return {kShortTileRows, 1, thin_block};
}

template struct GemmKernels<kTarget>;

}  // namespace whittle
