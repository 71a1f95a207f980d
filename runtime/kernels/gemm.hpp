// f32 matrix products, for MatMul, Gemm, Conv, attention and the recurrent operators.
//
// The right operand is packed into panels: strips of columns, two vectors wide, each contiguous in memory.
// The left operand is read in place, through one pointer for each row, which lets a convolution treat each
// output pixel's window as a row. Every output is summed in order of depth (the axis that the operands
// share), however the work is split, so the bits do not depend on the number of threads.
#pragma once

#include "base/isa.hpp"
#include "base/shape.hpp"
#include "base/thread_pool.hpp"
#include "kernels/rows.hpp"
#include "kernels/simd/gemm.hpp"

namespace whittle {

// What is applied to a product while it is still in registers or the cache, in this order.
struct Epilogue {
  // One for each column.
  const float* bias = nullptr;
  // Laid out like the output, which it must not overlap.
  const float* residual = nullptr;
  float low = -kInfinity;
  float high = kInfinity;
  const UnaryKernel* activation = nullptr;
};

struct Product;
// Writes where `count` windows start, from row `first` on.
void locate_windows(const Product& product, int64_t first, int64_t count, const float** left);

// Where the rows of a convolution's left operand lie.
struct Windows {
  // Row r starts at offset_of(position_of(r, grid), strides).
  Shape grid;
  Shape strides;
  // A row consists of runs: contiguous pieces of equal length, at these offsets from the row's start.
  Ints runs;
  // Through this pointer, only a package that has windows gets their code.
  decltype(&locate_windows) locate = locate_windows;
};

// out[rows x columns] = left[rows x depth] * right[depth x columns]
struct Product {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
  const float* left = nullptr;
  int64_t left_stride = 0;
  const float* packed_right = nullptr;
  float* out = nullptr;
  int64_t out_stride = 0;
  Epilogue epilogue = {};
  // If set, takes the place of `left_stride`.
  const Windows* windows = nullptr;
};

class Gemm {
 public:
  explicit Gemm(Isa isa);
  // For a few columns and much depth. Its sums have another order.
  static Gemm thin(Isa isa);

  // For a caller that cuts its own blocks.
  void multiply(const GemmBlock& block) const { tile_.multiply(block); }
  int64_t tile_rows() const { return tile_.rows; }
  // Floats in a panel's row.
  int64_t panel_width() const { return tile_.columns; }
  // In floats.
  int64_t packed_size(int64_t depth, int64_t columns) const {
    return depth * round_up(columns, tile_.columns);
  }
  // Element (k, n) of the right operand is right[k * depth_stride + n * column_stride].
  void pack(const float* right, int64_t depth, int64_t columns, int64_t depth_stride, int64_t column_stride,
            float* packed) const;
  // Inside a task, pass workers without a pool, such as Workers(), since tasks cannot nest.
  void multiply(Workers workers, const Product& product) const;

 private:
  explicit Gemm(const FloatTile& tile) : tile_(tile) {}

  void multiply_block(const Product& product, int64_t row, int64_t rows, int64_t column,
                      int64_t columns) const;

  FloatTile tile_;
};

}  // namespace whittle
