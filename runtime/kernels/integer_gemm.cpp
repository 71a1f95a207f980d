#include "kernels/integer_gemm.hpp"

namespace whittle {
namespace {

constexpr int64_t kMostRows = IntegerPanel::kMostRows;
// The most decoded elements in a block, which then take at most half of a 512 KB L2 cache.
constexpr int64_t kMostDecoded = 110000;
// The crossed tile (see simd/integer_gemm.cpp) needs at least this many columns and this much depth. Below
// that, summing its row terms costs more than it saves.
constexpr int64_t kLeastCrossed = 64;
// Multiply-adds below which a task is not worth halving.
constexpr int64_t kLeastTask = 65536;

}  // namespace

IntegerGemm::IntegerGemm(Isa isa, Kernel kernel)
    : tile_(WHITTLE_SIMD(isa, IntegerGemmKernels, tile)()), panel_(kernel) {}

int64_t IntegerGemm::most_rows(int64_t depth) const {
  return clamp(kMostDecoded / max(depth, 1) / tile_.rows * tile_.rows, tile_.rows, kMostRows);
}

void IntegerGemm::pack(const uint8_t* right, int64_t depth, int64_t columns, int64_t depth_stride,
                       int64_t column_stride, FunctionRef<ByteCode(int64_t)> code, int8_t* packed) const {
  // The panels hold i8.
  constexpr uint8_t kSign = 0x80;
  const int64_t width = tile_.columns;
  zero_bytes(packed, packed_size(depth, columns));
  bool small = true;
  for (int64_t column = 0; column < columns; ++column) {
    const ByteCode coded = code(column);
    int8_t* to = packed + column / width * panels_size(depth, width) + column % width * 2;
    to[0] = to[1] = static_cast<int8_t>(coded.zero ^ kSign);
    small &= to[0] == 0;
    const uint8_t* from = right + column * column_stride;
    for (int64_t k = 0; k < depth; k += 2) {
      to += 2 * width;
      to[0] = static_cast<int8_t>(from[k * depth_stride] ^ coded.flip ^ kSign);
      if (k + 1 < depth) to[1] = static_cast<int8_t>(from[(k + 1) * depth_stride] ^ coded.flip ^ kSign);
      // A pair of weights whose sum is at most 128 in magnitude cannot overflow i16 when multiplied by bytes,
      // since 255 times 128 fits. Quantizers that are told to reduce the range give such weights.
      small &= to[0] + to[1] >= -128 && to[0] + to[1] <= 128;
    }
  }
  packed[panels_size(depth, columns)] = small ? 1 : 0;
}

bool IntegerGemm::reads_in_place(const IntegerProduct& product) const {
  const Windows& windows = product.windows;
  return tile_.multiplies_bytes && product.packed_right[panels_size(product.depth, product.columns)] != 0 &&
         product.code_step == 0 && product.codes[0].flip == 0 && product.depth == padded(product.depth) &&
         windows.grid.rank() == 1 && windows.strides[0] == product.depth && windows.runs.size() == 1;
}

// The scratch holds the row terms, the decoded rows, and slack that decoding may overwrite.
int64_t IntegerGemm::scratch_size(int64_t depth) const {
  return round_up(2 * kMostRows + most_rows(depth) * padded(depth) + 2 * kMostPanelWidth, kMostPanelWidth);
}

void IntegerGemm::decode(const IntegerProduct& product, int64_t first, int64_t count, int16_t* to) const {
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
    rows.to = to + row * rows.to_stride;
    tile_.decode_rows(rows);
  }
}

void IntegerGemm::multiply(Workers workers, const IntegerProduct& product, int16_t* scratch) const {
  const int64_t all_rows = product.windows.grid.count();
  if (all_rows == 0 || product.columns == 0) return;
  const int64_t depth = product.depth;
  const int64_t rows = round_up(ceil_div(all_rows, ceil_div(all_rows, most_rows(depth))), tile_.rows);
  const int64_t down = ceil_div(all_rows, rows);
  // Blocks are halved until there are enough tasks for the threads to finish together.
  int64_t columns = round_up(product.columns, tile_.columns);
  while (workers.count() > 1 && down * ceil_div(product.columns, columns) < int64_t{6} * workers.count() &&
         columns > tile_.columns && rows * columns * depth >= 2 * kLeastTask) {
    columns = round_up(columns / 2, tile_.columns);
  }
  const int64_t across = ceil_div(product.columns, columns);
  const bool in_place = reads_in_place(product);
  // The first row of the block that each worker has decoded.
  int64_t decoded[ThreadPool::kMostThreads];
  for (int worker = 0; worker < workers.count(); ++worker) decoded[worker] = -1;

  workers.run(down * across, [&](int64_t task, int worker) {
    const int64_t row = task / across * rows;
    auto* row_terms = reinterpret_cast<int32_t*>(scratch + worker * scratch_size(depth));
    auto* left = reinterpret_cast<int16_t*>(row_terms + kMostRows);
    IntegerPanel panel{};
    panel.left = left;
    panel.rows = min(rows, all_rows - row);
    panel.depth = padded(depth);
    panel.row_terms = min(depth, product.columns) >= kLeastCrossed ? row_terms : nullptr;
    panel.output = product.output;
    panel.row = product.first_row + row;
    if (in_place) {
      panel.left_bytes = product.left + product.windows.runs[0] + row * depth;
      panel.left_zero = product.codes[0].zero;
    } else if (decoded[worker] != row) {
      decode(product, row, panel.rows, left);
      if (panel.row_terms != nullptr) tile_.sum_row_terms(panel);
      decoded[worker] = row;
    }
    const int64_t first = task % across * columns;
    const int64_t end = min(first + columns, product.columns);
    for (int64_t column = first; column < end; column += tile_.columns) {
      panel.panel = product.packed_right + column * (panel.depth + 2);
      panel.column = product.first_column + column;
      panel.columns = min(end - column, tile_.columns);
      panel_(panel);
    }
  });
}

}  // namespace whittle
