#include "kernels/integer_gemm.hpp"

namespace whittle {
namespace {

constexpr int64_t kMostRows = IntegerBlock::kMostRows;
constexpr int64_t kRowStep = IntegerBlock::kRowStep;
constexpr int64_t kRowTermBytes = round_up(kMostRows * int64_t{sizeof(int32_t)}, kCacheLine);
// The most bytes in a block of rows, which then takes about half of a 512 KB L2 cache.
constexpr int64_t kMostBlockBytes = 280000;
// The crossed tile (see simd/integer_pairs.cpp) needs at least this many columns and this much depth. Below
// that, summing its row terms costs more than it saves.
constexpr int64_t kLeastCrossed = 64;
// Multiply-adds below which a task is not worth halving.
constexpr int64_t kLeastTask = 262144;
// The panels hold i8.
constexpr uint8_t kSign = 0x80;

// The bytes after the panels.
enum Flag : uint8_t { kMultipliesAsBytes, kHasZeroPoints };

int64_t most_rows(int64_t row_bytes) {
  return clamp(kMostBlockBytes / row_bytes / kRowStep * kRowStep, kRowStep, kMostRows);
}

// Every CPU has vectors of 16 bytes.
using Bytes [[gnu::vector_size(16)]] = uint8_t;
using Quads [[gnu::vector_size(16)]] = uint32_t;

// Copies `Count` rows of 16 bytes, and transposes them. Each round interleaves the first half of the rows
// with the second.
template <class Vector, int Count, class Interleave>
WHITTLE_INLINE void load_transposed(const uint8_t* from, int64_t stride, Vector* rows,
                                    Interleave interleave) {
#pragma GCC unroll 16
  for (int row = 0; row < Count; ++row) copy_bytes(rows + row, from + row * stride, sizeof(Vector));
#pragma GCC unroll 2
  for (int round = 1; round < Count; round *= 2) {
    Vector mixed[Count];
#pragma GCC unroll 8
    for (int row = 0; row < Count / 2; ++row) interleave(rows[row], rows[row + Count / 2], mixed + 2 * row);
    copy_bytes(rows, mixed, sizeof(mixed));
  }
}

// Packs the whole quads of `count` columns whose steps are neighbours in memory.
void pack_columns(const uint8_t* from, int64_t stride, int64_t count, int64_t quads, uint8_t flip,
                  int32_t* to, int64_t width) {
  const uint32_t flips = flip * 0x01010101U;
  const int64_t lanes_in_fours = count / 4 * 4;
  const int64_t quads_in_fours = quads / 4 * 4;
  for (int64_t quad = 0; quad < quads_in_fours; quad += 4) {
    for (int64_t lane = 0; lane < lanes_in_fours; lane += 4) {
      Quads rows[4];
      load_transposed<Quads, 4>(from + lane * stride + 4 * quad, stride, rows,
                                [](Quads a, Quads b, Quads* mixed) {
                                  mixed[0] = __builtin_shufflevector(a, b, 0, 4, 1, 5);
                                  mixed[1] = __builtin_shufflevector(a, b, 2, 6, 3, 7);
                                });
#pragma GCC unroll 4
      for (int row = 0; row < 4; ++row) {
        rows[row] ^= flips;
        copy_bytes(to + (quad + row) * width + lane, rows + row, sizeof(Quads));
      }
    }
  }
  for (int64_t lane = 0; lane < count; ++lane) {
    for (int64_t quad = lane < lanes_in_fours ? quads_in_fours : 0; quad < quads; ++quad) {
      uint32_t word = 0;
      copy_bytes(&word, from + lane * stride + 4 * quad, sizeof(word));
      to[quad * width + lane] = static_cast<int32_t>(word ^ flips);
    }
  }
}

}  // namespace

void spread_taps(const uint8_t* filter, int64_t channels, int64_t taps, uint8_t* to, int64_t stride) {
  constexpr int kCount = sizeof(Bytes);
  int64_t first = 0;
  // A load reaches into the next channels, and so the last few are left to the loop below.
  for (; taps <= kCount && (first + kCount - 1) * taps + kCount <= channels * taps; first += kCount) {
    Bytes rows[kCount];
    load_transposed<Bytes, kCount>(filter + first * taps, taps, rows, [](Bytes a, Bytes b, Bytes* mixed) {
      mixed[0] = __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
      mixed[1] = __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
    });
    for (int64_t tap = 0; tap < taps; ++tap) copy_bytes(to + tap * stride + first, rows + tap, kCount);
  }
  for (int64_t tap = 0; tap < taps; ++tap, to += stride) {
    for (int64_t channel = first; channel < channels; ++channel) to[channel] = filter[channel * taps + tap];
  }
}

IntegerGemm::IntegerGemm(Isa isa, WriteSums write, const DotTile& dots)
    : dots_(dots),
      pairs_(WHITTLE_SIMD(isa, PairKernels, tile)()),
      write_(write),
      pack_quads_(WHITTLE_SIMD(isa, IntegerGemmKernels, pack_quads)),
      width_(WHITTLE_SIMD(isa, IntegerGemmKernels, panel_width)()) {}

void IntegerGemm::pack(const uint8_t* right, int64_t depth, int64_t columns, int64_t depth_stride,
                       int64_t column_stride, FunctionRef<ByteCode(int64_t)> code, int8_t* packed) const {
  const int64_t width = width_;
  const int64_t whole_quads = depth / 4;
  const int64_t all_quads = padded(depth) / 4;
  auto* panel = reinterpret_cast<int32_t*>(packed);
  bool as_bytes = dots_.multiply != nullptr;
  bool has_zero_points = false;
  for (int64_t first = 0; first < columns; first += width, panel += (kPanelHeadRows + all_quads) * width) {
    const int64_t count = min(columns - first, width);
    const auto flip = static_cast<uint8_t>(code(first).flip ^ kSign);
    const bool in_vectors = column_stride == 1 && count == width;
    int32_t* const quads = panel + kPanelHeadRows * width;
    if (count < width) zero_bytes(panel, panels_size(depth, 1));
    zero_bytes(quads + whole_quads * width, (all_quads - whole_quads) * width * sizeof(int32_t));
    if (in_vectors) pack_quads_(right + first, depth_stride, whole_quads, flip, quads);
    if (!in_vectors && depth_stride == 1)
      pack_columns(right + first * column_stride, column_stride, count, whole_quads, flip, quads, width);
    for (int64_t lane = 0; lane < count; ++lane) {
      for (int64_t k = in_vectors || depth_stride == 1 ? 4 * whole_quads : 0; k < depth; ++k)
        reinterpret_cast<uint8_t*>(quads + k / 4 * width + lane)[k % 4] =
            right[k * depth_stride + (first + lane) * column_stride] ^ flip;
      const int32_t zero = code(first + lane).zero - kSign;
      has_zero_points |= zero != 0;
      panel[lane] = zero;
      panel[width + lane] = static_cast<int32_t>(-zero * depth);
    }
    as_bytes = as_bytes && dots_.finish_panel(panel, 4 * all_quads);
  }
  int8_t* flags = packed + panels_size(depth, columns);
  flags[kMultipliesAsBytes] = static_cast<int8_t>(as_bytes);
  flags[kHasZeroPoints] = static_cast<int8_t>(has_zero_points);
}

// The scratch holds the row terms, the copied rows, and slack that copying may overwrite.
int64_t IntegerGemm::scratch_size(int64_t depth) const {
  const int64_t bytes = max(most_rows(padded(depth)), 2 * most_rows(2 * padded(depth))) * padded(depth);
  return round_up(kRowTermBytes + bytes + 2 * int64_t{kCacheLine}, kCacheLine) / 2;
}

void IntegerGemm::copy_rows(const IntegerProduct& product, bool as_bytes, int64_t first, int64_t count,
                            void* to) const {
  const Windows& windows = product.windows;
  ByteRows rows;
  rows.end = product.left_end;
  rows.from_stride = windows.strides.back();
  rows.runs = windows.runs.begin();
  rows.run_count = static_cast<int64_t>(windows.runs.size());
  rows.to_stride = padded(product.depth);
  for (int64_t row = 0, line = 0; row < count; row += line) {
    const Shape position = position_of(first + row, windows.grid);
    line = product.code_step != 0 ? 1 : min(count - row, windows.grid.back() - position.back());
    // Rows that lie end to end are one long run.
    const bool dense =
        rows.run_count == 1 && rows.from_stride == product.depth && rows.to_stride == product.depth;
    rows.rows = dense ? 1 : line;
    rows.run_length = dense ? line * product.depth : product.depth / rows.run_count;
    rows.from = product.left + offset_of(position, windows.strides);
    rows.code = product.codes[(first + row) * product.code_step];
    if (as_bytes) rows.code = {static_cast<uint8_t>(rows.code.flip ^ dots_.flip), 0};
    rows.to = static_cast<char*>(to) + row * rows.to_stride * (as_bytes ? 1 : 2);
    (as_bytes ? dots_.copy_rows : pairs_.copy_rows)(rows);
  }
}

void IntegerGemm::multiply(Workers workers, const IntegerProduct& product, int16_t* scratch) const {
  const Windows& windows = product.windows;
  const int64_t all_rows = windows.grid.count();
  if (all_rows == 0 || product.columns == 0) return;
  const int64_t depth = padded(product.depth);
  const int8_t* flags = product.packed_right + panels_size(depth, product.columns);
  const bool as_bytes = flags[kMultipliesAsBytes] != 0;
  const IntegerTile& tile = as_bytes ? dots_ : pairs_;
  const bool sums_rows = as_bytes ? flags[kHasZeroPoints] != 0 : min(depth, product.columns) >= kLeastCrossed;
  const bool in_place = as_bytes && product.codes[0].flip == dots_.flip && product.depth == depth &&
                        windows.grid.rank() == 1 && windows.strides[0] == depth && windows.runs.size() == 1;

  int64_t rows = round_up(ceil_div(all_rows, ceil_div(all_rows, most_rows(as_bytes ? depth : 2 * depth))),
                          as_bytes ? dots_.rows : kRowStep);
  // A block of bytes has one zero point.
  if (as_bytes && product.code_step != 0) rows = 1;
  const int64_t down = ceil_div(all_rows, rows);
  // Blocks are halved until there are enough tasks for the threads to finish together. A tile may be two
  // panels wide.
  int64_t columns = round_up(product.columns, 2 * width_);
  while (workers.count() > 1 && down * ceil_div(product.columns, columns) < int64_t{6} * workers.count() &&
         columns > 2 * width_ && rows * columns * depth >= 2 * kLeastTask) {
    columns = round_up(columns / 2, 2 * width_);
  }
  const int64_t across = ceil_div(product.columns, columns);
  // The first row of the block that each worker has prepared.
  int64_t prepared[ThreadPool::kMostThreads];
  for (int worker = 0; worker < workers.count(); ++worker) prepared[worker] = -1;
  const int64_t own_scratch = scratch_size(depth);

  workers.run(down * across, [&](int64_t task, int worker) {
    const int64_t row = task / across * rows;
    const int64_t column = task % across * columns;
    int16_t* const own = scratch + worker * own_scratch;
    void* const copy = own + kRowTermBytes / 2;
    const IntegerBlock block = {
        .left = in_place ? static_cast<const void*>(product.left + windows.runs[0] + row * depth) : copy,
        .rows = min(rows, all_rows - row),
        .depth = depth,
        .left_zero = product.codes[row * product.code_step].zero - dots_.flip,
        .row_terms = sums_rows ? reinterpret_cast<int32_t*>(own) : nullptr,
        .panels = reinterpret_cast<const int32_t*>(product.packed_right + panels_size(depth, column)),
        .write = write_,
        .output = product.output,
        .row = product.first_row + row,
        .column = product.first_column + column,
        .columns = min(columns, product.columns - column)};
    if (prepared[worker] != row) {
      if (!in_place) copy_rows(product, as_bytes, row, block.rows, copy);
      if (sums_rows) tile.sum_rows(block);
      prepared[worker] = row;
    }
    tile.multiply(block);
  });
}

}  // namespace whittle
