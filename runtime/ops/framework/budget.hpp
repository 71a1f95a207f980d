// What loading may spend on constants, so that a small file cannot ask for much time or memory.
#pragma once

#include "graph/model.hpp"

namespace whittle {

// Both sums are in bytes, and grow with the model's own tensors. Neither depends on a clock or on the memory
// that is free, since what a pass may do decides which gates the model needs.
struct Budget {
  explicit Budget(const Model& model) {
    for (const Tensor* tensor : model.tensors) {
      // Weights of one byte take 17 when they are widened to f32 and then have three factors folded in.
      work += 32 * static_cast<int64_t>(tensor->bytes());
      // A matrix of one column is padded to as many as 32.
      packing += 64 * tensor->bytes();
    }
  }

  // Takes the bytes from `work`, if it has them. If not, a pass leaves its nodes to the run.
  bool afford(int64_t bytes) {
    if (bytes > work) return false;
    work -= bytes;
    return true;
  }

  // What passes read and write of constants.
  int64_t work = int64_t{16} << 20;
  // What kernels may keep. Any more comes out of the allowance of the model's region.
  size_t packing = 0;
};

}  // namespace whittle
