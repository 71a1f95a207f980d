#include "kernels/compact_gemm.hpp"

#include "kernels/strided.hpp"

namespace whittle {
namespace {

// Widening into the cache costs about as much as multiplying this many rows in registers.
constexpr int64_t kMostDirectRows = 2;
// The weights of one task.
constexpr int64_t kTaskWeights = 32768;
// The rows that share one widening of the weights: two blocks of the f32 product.
constexpr int64_t kTaskRows = 264;
// The weights that are widened at a time. They take 24 KB, and so never leave the L1 cache.
constexpr int64_t kPieceWeights = 6144;
// A task that widens has at least this many panels, which share each stretch of the left rows.
constexpr int64_t kLeastPanels = 2;

constexpr int64_t kFloatsInChunk = sizeof(ByteChunk) / sizeof(float);

}  // namespace

bool CompactGemm::widens(int64_t rows) const { return multiply_chunks_ == nullptr && rows > kMostDirectRows; }

int64_t CompactGemm::task_columns(const CompactMatrix& right, int64_t rows) const {
  // A lone row makes short tasks, whose threads would spend much of their time claiming them.
  const int64_t weights = rows == 1 ? 4 * kTaskWeights : kTaskWeights;
  const int64_t least = widens(rows) ? kLeastPanels * panel_width() : 1;
  return round_up(min(max(weights / right.layout.depth, least), right.columns), panel_width());
}

// Room for the arranged rows, and then for the rounded ones.
int64_t CompactGemm::left_scratch(const CompactMatrix& right, int64_t rows) const {
  const int64_t depth = right.layout.depth;
  const int64_t rounded = multiply_chunks_ != nullptr ? depth / ByteChunk::kLength * kFloatsInChunk : depth;
  const int64_t row = (right.needs_arranging() ? depth : 0) + (round_row_ != nullptr ? rounded : 0);
  return round_up(rows * row, kCacheLine / sizeof(float));
}

int64_t CompactGemm::scratch_size(Workers workers, const CompactMatrix& right, int64_t rows) const {
  return left_scratch(right, rows) + (widens(rows) ? workers.count() * kPieceWeights : 0);
}

const void* CompactGemm::prepare_left(Workers workers, const CompactMatrix& right, const Product& product,
                                      float* scratch) const {
  const bool arranges = right.needs_arranging();
  if (!arranges && round_row_ == nullptr) return product.left;
  const int64_t depth = right.layout.depth;
  float* rounded = scratch + (arranges ? product.rows * depth : 0);
  workers.run_ranges(product.rows, ceil_div(kElementGrain, depth), [&](int64_t row, int64_t end) {
    for (; row < end; ++row) {
      const float* given = product.left + row * right.depth;
      if (arranges) {
        right.arrange(given, scratch + row * depth);
        given = scratch + row * depth;
      }
      if (multiply_chunks_ != nullptr) {
        round_row_(given, depth, right.layout.block, nullptr,
                   reinterpret_cast<ByteChunk*>(rounded) + row * (depth / ByteChunk::kLength));
      } else if (round_row_ != nullptr) {
        round_row_(given, depth, right.layout.block, rounded + row * depth, nullptr);
      }
    }
  });
  return round_row_ != nullptr ? rounded : scratch;
}

void CompactGemm::multiply_widened(const CompactMatrix& right, int64_t first_column, const Product& part,
                                   float* wide) const {
  const Epilogue& epilogue = part.epilogue;
  const int64_t width = panel_width();
  const float* left[kTaskRows];
  for (int64_t row = 0; row < part.rows; ++row) left[row] = part.left + row * part.left_stride;
  for (int64_t k = 0, length = 0; k < part.depth; k += length) {
    length = min(kPieceWeights / width, part.depth - k);
    const bool ends = k + length == part.depth;
    for (int64_t at = 0; at < part.columns; at += width) {
      widen_(right.layout, right.panel(first_column + at), k, length, wide);
      // The tiles prefetch the compact form of the next piece, which may be the next task's.
      const bool is_last = at + width >= part.columns;
      const int64_t next_k = !is_last ? k : ends ? 0 : k + length;
      const uint8_t* next = right.panel(first_column + (is_last && !ends ? 0 : at + width)) +
                            right.layout.panel_bytes / part.depth * next_k;
      gemm_.multiply({.left = left,
                      .runs = &k,
                      .run_count = 1,
                      .run_length = length,
                      .rows = part.rows,
                      .panel = wide,
                      .panel_stride = 0,
                      .columns = min(width, part.columns - at),
                      .next_panel = reinterpret_cast<const float*>(next),
                      .out = part.out + at,
                      .out_stride = part.out_stride,
                      .resume = k > 0,
                      .bias = epilogue.bias != nullptr ? epilogue.bias + at : nullptr,
                      .residual = ends && epilogue.residual != nullptr ? epilogue.residual + at : nullptr,
                      .low = ends ? epilogue.low : -kInfinity,
                      .high = ends ? epilogue.high : kInfinity});
    }
  }
}

void CompactGemm::multiply(Workers workers, const CompactMatrix& right, const Product& product,
                           float* scratch) const {
  if (product.rows == 0) return;
  const int64_t depth = right.layout.depth;
  const auto* left = static_cast<const float*>(prepare_left(workers, right, product, scratch));
  const int64_t left_stride =
      multiply_chunks_ != nullptr ? depth / ByteChunk::kLength * kFloatsInChunk : depth;
  const int64_t most_rows = round_up(ceil_div(product.rows, ceil_div(product.rows, kTaskRows)), 12);
  const int64_t most_columns = task_columns(right, product.rows);
  const int64_t across = ceil_div(right.columns, most_columns);
  workers.run(ceil_div(product.rows, most_rows) * across, [&](int64_t task, int worker) {
    const int64_t row = task / across * most_rows;
    const int64_t column = task % across * most_columns;
    const int64_t offset = row * right.columns + column;
    Product part = product;
    Epilogue& epilogue = part.epilogue;
    part.rows = min(most_rows, product.rows - row);
    part.columns = min(most_columns, right.columns - column);
    part.depth = part.left_stride = depth;
    part.left = left + row * left_stride;
    part.out += offset;
    if (epilogue.bias != nullptr) epilogue.bias += column;
    if (epilogue.residual != nullptr) epilogue.residual += offset;
    if (widens(product.rows)) {
      multiply_widened(right, column, part,
                       scratch + left_scratch(right, product.rows) + worker * kPieceWeights);
    } else {
      (multiply_chunks_ != nullptr ? multiply_chunks_ : multiply_)(
          {&right.layout, right.panel(column), part.columns, part.rows, part.left, part.out, part.out_stride,
           epilogue.bias, epilogue.residual, epilogue.low, epilogue.high});
    }
    for (int64_t line = 0; epilogue.activation != nullptr && line < part.rows; ++line) {
      float* out = part.out + line * part.out_stride;
      epilogue.activation->row(out, out, part.columns, epilogue.activation->parameters);
    }
  });
}

}  // namespace whittle
