#include "kernels/integer_gemm.hpp"

#include "kernels/simd/blocks.hpp"
#include "kernels/simd/simd.hpp"

namespace whittle {
namespace {

// Enough rows that widening a panel costs little beside multiplying it.
constexpr int64_t kMostRows = 132;
// Decoded rows take at most half of a 512 KB second level cache.
constexpr int64_t kMostDecoded = 110000;
// Multiply-adds below which a task is not worth halving.
constexpr int64_t kLeastTask = 65536;

int64_t most_rows(int64_t depth) {
  return clamp(kMostDecoded / max(depth, 1) / kTileRows * kTileRows, kTileRows, kMostRows);
}

}  // namespace

IntegerGemm::IntegerGemm(Isa isa)
    : decode_rows_(WHITTLE_SIMD(isa, decode_rows)),
      panel_(WHITTLE_SIMD(isa, integer_panel)),
      panel_width_(int64_t{2} * WHITTLE_SIMD(isa, lanes)()) {}

void IntegerGemm::pack(const uint8_t* right, int64_t depth, int64_t columns, int64_t depth_stride,
                       int64_t column_stride, FunctionRef<ByteCode(int64_t)> code, int8_t* packed) const {
  // The panels hold i8.
  constexpr uint8_t kSign = 0x80;
  const int64_t width = panel_width_;
  zero_bytes(packed, packed_size(depth, columns));
  for (int64_t column = 0; column < columns; ++column) {
    const ByteCode coded = code(column);
    int8_t* to = packed + column / width * packed_size(depth, width) + column % width * 2;
    to[0] = to[1] = static_cast<int8_t>(coded.zero ^ kSign);
    const uint8_t* from = right + column * column_stride;
    for (int64_t k = 0; k < depth; k += 2) {
      to += 2 * width;
      to[0] = static_cast<int8_t>(from[k * depth_stride] ^ coded.flip ^ kSign);
      if (k + 1 < depth) to[1] = static_cast<int8_t>(from[(k + 1) * depth_stride] ^ coded.flip ^ kSign);
    }
  }
}

int64_t IntegerGemm::scratch_size(int64_t depth) {
  return round_up(most_rows(depth) * round_up(depth, 2) + 2 * kMostPanelWidth, kMostPanelWidth);
}

void IntegerGemm::decode(const IntegerProduct& product, int64_t first, int64_t count, int16_t* to) const {
  const Windows& windows = product.windows;
  ByteRows rows;
  rows.end = product.left_end;
  rows.from_stride = windows.strides.back();
  rows.runs = windows.runs.begin();
  rows.run_count = static_cast<int64_t>(windows.runs.size());
  rows.to_stride = round_up(product.depth, 2);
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
    rows.to = to + row * rows.to_stride;
    decode_rows_(rows);
  }
}

void IntegerGemm::multiply(Workers workers, const IntegerProduct& product, int16_t* scratch,
                           FunctionRef<void(const IntegerSums&)> finish) const {
  const int64_t all_rows = product.windows.grid.count();
  if (all_rows == 0 || product.columns == 0) return;
  const int64_t depth = product.depth;
  const int64_t rows = round_up(ceil_div(all_rows, ceil_div(all_rows, most_rows(depth))), kTileRows);
  const int64_t down = ceil_div(all_rows, rows);
  // Enough tasks for the threads to finish together.
  int64_t columns = round_up(product.columns, panel_width_);
  while (workers.count() > 1 && down * ceil_div(product.columns, columns) < int64_t{6} * workers.count() &&
         columns > panel_width_ && rows * columns * depth >= 2 * kLeastTask) {
    columns = round_up(columns / 2, panel_width_);
  }
  const int64_t across = ceil_div(product.columns, columns);
  // The first row of the block that each worker has decoded.
  int64_t decoded[ThreadPool::kMostThreads];
  for (int worker = 0; worker < workers.count(); ++worker) decoded[worker] = -1;

  workers.run(down * across, [&](int64_t task, int worker) {
    alignas(64) int32_t sums[kMostRows * kMostPanelWidth];
    IntegerSums block = {task / across * rows, 0, task % across * columns, 0, sums};
    block.rows = min(rows, all_rows - block.row);
    int16_t* left = scratch + worker * scratch_size(depth);
    if (decoded[worker] != block.row) decode(product, block.row, block.rows, left);
    decoded[worker] = block.row;
    if (depth == 0) zero_bytes(sums, sizeof(sums));
    IntegerPanel panel = {left, round_up(depth, 2), block.rows, ceil_div(depth, 2), nullptr, sums};
    for (const int64_t end = min(block.column + columns, product.columns); block.column < end;
         block.column += panel_width_) {
      panel.panel = product.packed_right + block.column * (panel.left_stride + 2);
      panel_(panel);
      block.columns = min(end - block.column, panel_width_);
      finish(block);
    }
  });
}

}  // namespace whittle
