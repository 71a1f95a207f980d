// The register tile of every f32 product.
#pragma once

#include "kernels/simd/dispatch.hpp"

namespace whittle {

// Part of a product: some rows, some panels and a stretch (a range of the depth).
struct GemmBlock {
  // The stretch of a row is `run_count` runs of `run_length` floats, at the offsets `runs` from its pointer.
  const float* const* left;
  const int64_t* runs;
  int64_t run_count;
  int64_t run_length;
  int64_t rows;

  const float* panel;
  int64_t panel_stride;
  int64_t columns;
  // The part of the right operand that the next block starts with, to be prefetched.
  const float* next_panel;

  float* out;
  int64_t out_stride;
  // If set, the sums continue from `out`. Otherwise they start from `bias`, or from zero if that is null.
  bool resume;
  const float* bias;
  // These apply only in the last stretch. Before it, `residual` is null and the bounds are infinite.
  const float* residual;
  float low;
  float high;
};

// How an instruction set multiplies. The right operand is packed into panels of `columns`.
struct FloatTile {
  int64_t rows;
  int64_t columns;
  void (*multiply)(const GemmBlock& block);
};

template <Isa Target>
struct GemmKernels {
  static FloatTile tile();
  static void gemm_block(const GemmBlock& block);
  // Its panels are single columns, and its vectors lie along the depth.
  static FloatTile thin_tile();
  static void thin_block(const GemmBlock& block);
};

}  // namespace whittle
