// Several elementwise operators as one pass over memory. A block of elements goes through the row function of
// each in turn, while it stays in the L1 cache. So the result has the bits that the operators give one by
// one.
#pragma once

#include "base/tensor.hpp"
#include "base/thread_pool.hpp"
#include "kernels/rows.hpp"

namespace whittle {

// A chain's values are numbered: first its inputs, then the result of each step. Elements have at most four
// bytes.
struct Chain {
  static constexpr int kMostInputs = 14;
  static constexpr int kMostSteps = 16;
  static constexpr int kMostValues = kMostInputs + kMostSteps;

  struct Step {
    // The one of these that is set has `operand_count` operands.
    UnaryKernel unary;
    BinaryRow binary = nullptr;
    SelectRow select = nullptr;
    DType type = DType::f32;
    uint8_t operand_count = 1;
    uint8_t operands[3] = {};
    // Where a block of its result waits to be read.
    uint8_t buffer = 0;
  };

  int input_count = 0;
  int step_count = 0;
  int buffer_count = 0;
  Step steps[kMostSteps];
  // For as_unary(): input 0 is the row, and each other input is the number at its place here.
  float numbers[kMostInputs] = {};

  // Call this once the steps are complete.
  void assign_buffers();
  // Runs the steps that have a bit in `chosen`, and writes the last one's result to `y`. Whatever else they
  // read is in `values`, and broadcasts to the shape of `y`, which may be one of them.
  void run(Workers workers, uint32_t chosen, const Tensor* values, Tensor& y) const;
  // For a chain from f32 to f32, which has to outlive the result.
  UnaryKernel as_unary() const;
};

}  // namespace whittle
