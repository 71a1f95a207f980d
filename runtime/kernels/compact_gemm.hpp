// f32 rows times a CompactMatrix.
//
// Few rows widen the weights in registers. Many rows widen a piece of a panel at a time into the cache, and
// hand it to the f32 product. Which way is taken depends on the shapes alone, and so do the bits.
#pragma once

#include "kernels/compact_matrix.hpp"
#include "kernels/gemm.hpp"

namespace whittle {

class CompactGemm {
 public:
  template <Encoding Kind>
  static CompactGemm of(Isa isa) {
    return {isa, WHITTLE_SIMD(isa, CompactKernels, template widen<Kind>),
            WHITTLE_SIMD(isa, CompactKernels, template multiply<Kind>)};
  }

  // Rounds each block of the left operand to bytes first, which allows `chunk_multiplier`, if it is not null.
  void round_left(RoundRow round_row, MultiplyCompact chunk_multiplier) {
    round_row_ = round_row;
    multiply_chunks_ = chunk_multiplier;
  }

  int64_t panel_width() const { return gemm_.panel_width(); }
  // The floats of scratch memory that multiply() needs.
  int64_t scratch_size(Workers workers, const CompactMatrix& right, int64_t rows) const;
  // The left operand and the output are dense.
  void multiply(Workers workers, const CompactMatrix& right, const Product& product, float* scratch) const;

 private:
  CompactGemm(Isa isa, WidenPanel widen, MultiplyCompact multiply)
      : gemm_(isa), widen_(widen), multiply_(multiply) {}

  bool widens(int64_t rows) const;
  int64_t task_columns(const CompactMatrix& right, int64_t rows) const;
  int64_t left_scratch(const CompactMatrix& right, int64_t rows) const;
  const void* prepare_left(Workers workers, const CompactMatrix& right, const Product& product,
                           float* scratch) const;
  void multiply_widened(const CompactMatrix& right, int64_t first_column, const Product& part,
                        float* wide) const;

  Gemm gemm_;
  WidenPanel widen_;
  MultiplyCompact multiply_;
  RoundRow round_row_ = nullptr;
  MultiplyCompact multiply_chunks_ = nullptr;
};

}  // namespace whittle
