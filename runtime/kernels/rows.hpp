// The signatures of elementwise row functions, which scalar and SIMD code share.
#pragma once

#include <cstddef>

namespace whittle {

using UnaryRow = void (*)(const void* x, void* y, size_t count, const float* parameters);
// A step is 1, or 0 for an operand that repeats.
using BinaryRow = void (*)(const void* a, size_t a_step, const void* b, size_t b_step, void* y, size_t count);
// Takes each element from `a` where the bool in `condition` is true, and otherwise from `b`.
using SelectRow = void (*)(const void* condition, size_t condition_step, const void* a, size_t a_step,
                           const void* b, size_t b_step, void* y, size_t count);

struct UnaryKernel {
  UnaryRow row = nullptr;
  float parameters[2] = {};
};

}  // namespace whittle
