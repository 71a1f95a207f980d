// What loading may spend on constants, so that a small file cannot ask for much time or memory.
#pragma once

#include "graph/model.hpp"

namespace whittle {

// Both budgets are in bytes, and grow with the size of the model's own tensors. Neither depends on a clock or
// on free memory, since what a pass may do decides which gates the model needs.
struct Budget {
  explicit Budget(const Model& model) {
    size_t bytes = 0;
    for (const Tensor* tensor : model.tensors) bytes += tensor->bytes();
    // A one-byte weight costs 17 bytes of work if it is widened to f32 and then has three factors folded in.
    work += 32 * static_cast<int64_t>(bytes);
    // Packing may pad a matrix of one column to as many as 32 columns.
    packing = 64 * bytes;
  }

  // Deducts the bytes from `work`, or returns false if too few are left. The pass then leaves its nodes to be
  // computed at run time.
  bool afford(int64_t bytes) {
    if (bytes > work) return false;
    work -= bytes;
    return true;
  }

  // The bytes of constants that passes may still read and write.
  int64_t work = int64_t{16} << 20;
  // The bytes of packed weights that kernels may still keep. Any more comes out of the allowance of the
  // model's region.
  size_t packing = 0;
};

}  // namespace whittle
