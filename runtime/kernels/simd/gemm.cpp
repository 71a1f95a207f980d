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
constexpr int kEdgeRows = kRegisters == 32 ? 2 * kShortTileRows : kShortTileRows;
constexpr int64_t kPanelWidth = int64_t{2} * kLanes;

// What changes from one tile of a block to the next.
struct Tile {
  const float* const* left;
  int64_t rows;
  // Those that are left of the output, which may be more or fewer than the panel's.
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

// Adds the block's stretch to the sums. A tile with fewer rows than `Rows` repeats its last row. If `Wide`,
// the left operand has only one row, and the tile's rows stand for neighbouring panels, which keeps the same
// number of sums in flight.
template <int Rows, int LeastRows, int Vectors, bool Wide = false>
WHITTLE_INLINE void accumulate(const GemmBlock& block, Tile& tile, Floats (&sums)[Rows][Vectors]) {
  const float* panel = tile.panel;
  const float* left[Rows];
  int64_t panel_offsets[Rows];
  WHITTLE_UNROLL for (int row = 0; row < Rows; ++row) {
    const int64_t given = row < LeastRows || row < tile.rows ? row : tile.rows - 1;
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
  // With 32 registers a step is long enough to hide the loop's own instructions.
  constexpr bool kInPairs = kRegisters == 16 && Rows == kTileRows;
  const char* prefetch = tile.prefetch;
  const int64_t prefetch_step = tile.prefetch_step;
  for (int64_t run = 0; run < block.run_count; ++run) {
    int64_t k = block.runs[run];
    const int64_t end = k + block.run_length;
    for (; kInPairs && k + 2 <= end; k += 2, prefetch += 2 * prefetch_step) {
      __builtin_prefetch(prefetch, 0, 2);
      step(k);
      step(k + 1);
    }
    for (; k != end; ++k, prefetch += Wide ? 0 : prefetch_step) {
      if (!kInPairs && !Wide) __builtin_prefetch(prefetch, 0, 2);
      step(k);
    }
  }
  tile.prefetch = prefetch;
}

// The tiles that do nearly all of the work keep their sums in registers from the bias to the output.
template <int Rows, int Vectors = 2>
[[gnu::noinline]] void multiply_tile(const GemmBlock& block, Tile& tile) {
  constexpr int kLeastRows = Vectors == 1 ? 1 : Rows == kTileRows ? Rows - 1 : Rows;
  const int64_t rows = tile.rows;
  const int64_t out_stride = tile.out_stride;
  const Part parts[] = {Part(tile.columns), Part(tile.columns - kLanes)};
  const auto each_row = [&](auto* at, int64_t stride, auto visit) __attribute__((always_inline)) {
    WHITTLE_UNROLL for (int row = 0; row < Rows; ++row) {
      if (row > 0 && (row < kLeastRows || row < rows)) at += stride;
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

  accumulate<Rows, kLeastRows>(block, tile, sums);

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

template <int Rows, bool Wide = false>
[[gnu::noinline]] void accumulate_stored(const GemmBlock& block, Tile& tile, float* stored) {
  Floats sums[Rows][2];
  WHITTLE_UNROLL for (int at = 0; at < 2 * Rows; ++at) sums[at / 2][at % 2] = load(stored + at * kLanes);
  accumulate<Rows, 1, 2, Wide>(block, tile, sums);
  WHITTLE_UNROLL for (int at = 0; at < 2 * Rows; ++at) store(sums[at / 2][at % 2], stored + at * kLanes);
}

// The tiles at the edges of a block share the code around their sums, which halves their size.
[[gnu::noinline]] void multiply_edge(const GemmBlock& block, Tile& tile, bool wide) {
  // Lanes that are not used hold zeros, since a subnormal number there would slow some CPUs down.
  alignas(kCacheLine) float sums[kEdgeRows * kPanelWidth];
  const int64_t rows = tile.rows;
  const int64_t columns = tile.columns;
  const auto read = [&](const float* from, int64_t column) __attribute__((always_inline)) {
    if (kHasFreeMasks) return Part(columns - column).load(from + column);
    return columns - column >= kLanes ? load(from + column)
                                      : load_some(from + column, max<int64_t>(columns - column, 0));
  };
  for (int64_t at = 0; at < (rows > kShortTileRows ? kEdgeRows : kShortTileRows) * kPanelWidth; at += kLanes)
    store(read(tile.start + min(at / kPanelWidth, rows - 1) * tile.start_stride, at % kPanelWidth),
          sums + at);
  if (wide) {
    accumulate_stored<kShortTileRows, true>(block, tile, sums);
  } else if (kEdgeRows > kShortTileRows && rows > kShortTileRows) {
    accumulate_stored<kEdgeRows>(block, tile, sums);
  } else {
    accumulate_stored<kShortTileRows>(block, tile, sums);
  }
  for (int64_t at = 0; at < rows * kPanelWidth; at += kLanes) {
    const int64_t column = at % kPanelWidth;
    const int64_t offset = at / kPanelWidth * tile.out_stride;
    if (column >= columns) continue;
    Floats sum = load(sums + at);
    if (tile.residual != nullptr) sum += read(tile.residual + offset, column);
    sum = between(sum, splat(block.low), splat(block.high));
    if (kHasFreeMasks || columns - column >= kLanes) {
      Part(columns - column).store(sum, tile.out + offset + column);
    } else {
      store_some(sum, tile.out + offset + column, columns - column);
    }
  }
}

WHITTLE_INLINE bool is_narrow(int64_t columns) { return kHasFreeMasks && columns <= kLanes; }

// The rows of the next tile, out of those that are left.
WHITTLE_INLINE int64_t next_rows(int64_t rows, int64_t columns, bool crowded) {
  if (is_narrow(columns)) return min<int64_t>(rows, kTallTileRows);
  // Only the edge's tile can leave out columns without masks.
  if (!kHasFreeMasks && columns < kPanelWidth) return min<int64_t>(rows, kEdgeRows);
  // A tile of fewer than 4 rows takes as long as one of 4, so no split leaves just 1 or 2.
  if (!crowded && (rows == kTallTileRows || rows > kTallTileRows + 2)) return kTallTileRows;
  if (kEdgeRows > kTileRows && !crowded && (rows > kTallTileRows || rows <= kEdgeRows))
    return min<int64_t>(rows, kEdgeRows);
  return rows == kTileRows + 1 || rows == kTileRows + 2 ? kShortTileRows : min<int64_t>(rows, kTileRows);
}

WHITTLE_INLINE void multiply_rows(const GemmBlock& block, Tile& tile) {
  if (is_narrow(tile.columns)) {
    multiply_tile<kTallTileRows, 1>(block, tile);
  } else if (kTallTileRows > kTileRows && tile.rows == kTallTileRows) {
    multiply_tile<kTallTileRows>(block, tile);
  } else if ((tile.rows == kTileRows || tile.rows == kTileRows - 1) &&
             (kHasFreeMasks || tile.columns >= kPanelWidth)) {
    multiply_tile<kTileRows>(block, tile);
  } else {
    multiply_edge(block, tile, false);
  }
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
      multiply_edge(block, tile, true);
    } else {
      for (int64_t row = 0; row < block.rows; row += tile.rows) {
        tile.rows = next_rows(block.rows - row, columns, crowded);
        place(row, column, block.out_stride, 0);
        multiply_rows(block, tile);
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
