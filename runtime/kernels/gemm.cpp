// Cuts a product into blocks that fit the caches. The sizes are constants, since they must not depend on the
// machine. They suit a 32 KB L1 cache and an L2 cache of 512 KB or more.
#include "kernels/gemm.hpp"

#include "kernels/quad.hpp"

namespace whittle {
namespace {

// A stretch is the part of the depth that is multiplied in one go. At this length, a stretch of a panel and
// of the left rows stays in the L2 cache. Shorter stretches would fit L1, but saving and resuming the sums
// between them costs more than that gains.
constexpr int64_t kStretch = 1024;
// The most rows in a block. It is a multiple of every instruction set's tile height.
constexpr int64_t kMostRows = 132;
// The most outputs in a block, so that they are still in the cache when the activation is applied.
constexpr int64_t kMostOutputs = 131072;
// A right operand of at most kSmallRight elements stays whole in the L2 cache. Blocks can then have few rows,
// and so write the output in order.
constexpr int64_t kSmallRight = 32768;
constexpr int64_t kShortBlockRows = 48;
// Multiply-adds below which a product is not worth sharing out, or a task worth halving.
constexpr int64_t kLeastTask = 32768;

// Copies 4 x 4 elements whose columns are contiguous.
void transpose_four(const float* from, int64_t from_stride, float* to, int64_t to_stride) {
  const Quad in[] = {load_quad(from), load_quad(from + from_stride), load_quad(from + 2 * from_stride),
                     load_quad(from + 3 * from_stride)};
  const Quad pairs[] = {
      __builtin_shufflevector(in[0], in[1], 0, 4, 1, 5), __builtin_shufflevector(in[2], in[3], 0, 4, 1, 5),
      __builtin_shufflevector(in[0], in[1], 2, 6, 3, 7), __builtin_shufflevector(in[2], in[3], 2, 6, 3, 7)};
#pragma GCC unroll 2
  for (int half = 0; half < 4; half += 2) {
    store_quad(to + half * to_stride, __builtin_shufflevector(pairs[half], pairs[half + 1], 0, 1, 4, 5));
    store_quad(to + (half + 1) * to_stride,
               __builtin_shufflevector(pairs[half], pairs[half + 1], 2, 3, 6, 7));
  }
}

[[gnu::noinline]] void copy_square(const float* from, int64_t row_stride, int64_t column_stride, int64_t rows,
                                   int64_t columns, float* to, int64_t to_stride) {
  const int64_t in_fours = row_stride == 1 && rows % 4 == 0 ? columns & ~int64_t{3} : 0;
  for (int64_t row = 0; row < rows; ++row, from += row_stride, to += to_stride) {
    if (column_stride == 1) {
      copy_bytes(to, from, columns * sizeof(float));
      continue;
    }
    for (int64_t column = 0; (row & 3) == 0 && column < in_fours; column += 4)
      transpose_four(from + column * column_stride, column_stride, to + column, to_stride);
    for (int64_t column = in_fours; column < columns; ++column) to[column] = from[column * column_stride];
  }
}

// The size of the pieces when `total` is cut evenly into pieces of at most about `most`.
int64_t even_piece(int64_t total, int64_t most, int64_t multiple) {
  return round_up(ceil_div(total, ceil_div(total, most)), multiple);
}

}  // namespace

void locate_windows(const Product& product, int64_t first, int64_t count, const float** left) {
  const Windows& windows = *product.windows;
  const int64_t step = windows.strides.back();
  for (int64_t row = 0; row < count;) {
    const Shape position = position_of(first + row, windows.grid);
    const float* start = product.left + offset_of(position, windows.strides);
    const int64_t line_end = min(count, row + windows.grid.back() - position.back());
    for (; row < line_end; ++row, start += step) left[row] = start;
  }
}

Gemm::Gemm(Isa isa) : tile_(WHITTLE_SIMD(isa, GemmKernels, tile)()) {}

Gemm Gemm::thin(Isa isa) { return Gemm(WHITTLE_SIMD(isa, GemmKernels, thin_tile)()); }

void Gemm::pack(const float* right, int64_t depth, int64_t columns, int64_t depth_stride,
                int64_t column_stride, float* packed) const {
  // The operand is copied in small squares, so that each cache line and page of the source and the
  // destination is used fully while it is cached.
  constexpr int64_t kDepthStep = 16;
  const int64_t column_step = column_stride == 1 ? 64 * tile_.columns : tile_.columns;
  if (columns % tile_.columns != 0) {
    zero_bytes(packed + columns / tile_.columns * tile_.columns * depth,
               depth * tile_.columns * sizeof(float));
  }
  for (int64_t start = 0; start < columns; start += column_step) {
    for (int64_t k = 0; k < depth; k += kDepthStep) {
      for (int64_t first = start; first < min(start + column_step, columns); first += tile_.columns) {
        copy_square(right + k * depth_stride + first * column_stride, depth_stride, column_stride,
                    min(kDepthStep, depth - k), min(tile_.columns, columns - first),
                    packed + first * depth + k * tile_.columns, tile_.columns);
      }
    }
  }
}

void Gemm::multiply_block(const Product& product, int64_t row, int64_t rows, int64_t column,
                          int64_t columns) const {
  const Epilogue& epilogue = product.epilogue;
  const float* left[kMostRows];
  if (product.windows != nullptr) {
    product.windows->locate(product, row, rows, left);
  } else {
    const float* start = product.left + row * product.left_stride;
    for (int64_t at = 0, step = product.left_stride; at < rows; ++at, start += step) left[at] = start;
  }
  static constexpr int64_t kWholeRow = 0;
  const Ints runs = product.windows != nullptr ? product.windows->runs : Ints(&kWholeRow, 1);
  const auto run_count = static_cast<int64_t>(runs.size());
  const int64_t run_length = product.depth / run_count;
  // Stretches keep a panel in the cache for the next rows. A single row has no such reuse, so it takes the
  // whole depth at once.
  const int64_t stretch = rows == 1 ? max(product.depth, 1) : kStretch;
  const int64_t piece = run_length > stretch ? even_piece(run_length, stretch, 1) : run_length;

  const int64_t out_offset = row * product.out_stride + column;
  const float* first_panel = product.packed_right + column * product.depth;
  GemmBlock block;
  block.left = left;
  block.rows = rows;
  block.panel_stride = product.depth * tile_.columns;
  block.columns = columns;
  block.out = product.out + out_offset;
  block.out_stride = product.out_stride;
  block.bias = epilogue.bias != nullptr ? epilogue.bias + column : nullptr;
  block.residual = nullptr;
  block.low = -kInfinity;
  block.high = kInfinity;
  // A stretch is several whole runs, or a piece of one.
  int64_t run = 0;
  int64_t within = 0;
  for (int64_t done = 0; run < run_count;) {
    const int64_t piece_start = runs[run] + within;
    block.run_count = piece < run_length ? 1 : min(run_count - run, stretch / max(run_length, 1));
    block.runs = block.run_count == 1 ? &piece_start : &runs[run];
    block.run_length = min(piece, run_length - within);
    block.resume = done > 0;
    block.panel = first_panel + done * tile_.columns;
    done += block.run_count * block.run_length;
    within += block.run_length;
    if (within == run_length) {
      run += block.run_count;
      within = 0;
    }
    block.next_panel = first_panel + done * tile_.columns;
    if (run == run_count) {
      block.next_panel = first_panel + packed_size(product.depth, columns);
      block.residual = epilogue.residual != nullptr ? epilogue.residual + out_offset : nullptr;
      block.low = epilogue.low;
      block.high = epilogue.high;
    }
    tile_.multiply(block);
  }

  if (const UnaryKernel* activation = epilogue.activation) {
    const bool dense = columns == product.out_stride;
    for (int64_t index = 0; index < (dense ? 1 : rows); ++index) {
      float* out = block.out + index * product.out_stride;
      activation->row(out, out, dense ? rows * columns : columns, activation->parameters);
    }
  }
}

void Gemm::multiply(Workers workers, const Product& product) const {
  if (product.rows == 0 || product.columns == 0) return;
  // Planning would take a good part of the time of one step of a recurrence.
  if (product.rows == 1 && workers.count() == 1 && product.columns * product.depth <= kMostOutputs)
    return multiply_block(product, 0, 1, 0, product.columns);
  const bool small_right = product.depth * product.columns <= kSmallRight;
  // A thread that keeps its rows from one product to the next finds them in its own cache.
  const int64_t own_rows = ceil_div(product.rows, clamp(product.rows / kShortBlockRows, 1, workers.count()));
  const int64_t most_rows = small_right ? kShortBlockRows : kMostRows;
  // Whole tiles would leave the threads with unequal shares of few rows.
  int64_t rows = own_rows <= most_rows ? round_up(own_rows, 4) : even_piece(own_rows, most_rows, tile_.rows);
  int64_t columns = even_piece(product.columns, kMostOutputs / rows, tile_.columns);
  const auto tasks = [&] { return ceil_div(product.rows, rows) * ceil_div(product.columns, columns); };
  // Blocks are halved until there are enough tasks for the threads to finish together. Columns are split
  // first, since that divides the weights among the threads.
  const int64_t wanted = workers.count() > 1 ? int64_t{6} * workers.count() : 1;
  while (tasks() < wanted && min(rows, product.rows) * columns * product.depth >= 2 * kLeastTask) {
    if (columns > (product.rows == 1 ? 4 : 2) * tile_.columns) {
      columns = round_up(columns / 2, tile_.columns);
    } else if (rows > kShortBlockRows / 2) {
      rows = round_up(rows / 2, tile_.rows);
    } else {
      break;
    }
  }
  const int64_t across = ceil_div(product.columns, columns);
  workers.run(tasks(), [&](int64_t task, int) {
    const int64_t row = task / across * rows;
    const int64_t column = task % across * columns;
    multiply_block(product, row, min(rows, product.rows - row), column,
                   min(columns, product.columns - column));
  });
}

}  // namespace whittle
