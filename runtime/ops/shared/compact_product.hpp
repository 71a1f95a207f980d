// What the operators share that multiply by compact weights. Once lowered they have the same inputs, and set
// Fusion::compact_columns, so the passes merge a bias, a residual and an activation into them as into a
// MatMul.
#pragma once

#include "kernels/compact_gemm.hpp"
#include "ops/framework/setup.hpp"

namespace whittle {

enum CompactInput : uint8_t {
  kLeft,
  kCodes,
  kScales = Fusion::kResidualInput + 1,
  kZeros,
  kGroups,
  kCompactInputs
};

// The data of a tensor as it is in memory, still without strides.
NumberGrid grid_of(const Tensor& tensor);

// While lowering: the constant behind an operand that was cast to f32, which need never be held that wide.
Value* without_widening(Value* value);

// Says how an operator's inputs hold its matrix. `inputs` has kCompactInputs tensors, of which those from
// kCodes and kScales on are set. `source` starts as the operator's attributes have it.
using DescribeMatrix = Status (*)(const Tensor* inputs, MatrixSource& source);

// Packs a node's constant weights, and consumes them. Nodes that describe the same constants in the same way
// share the result. `matrix` stays null if one of the inputs is not a constant.
Status pack_compact(const Setup& op, int64_t panel_width, MatrixSource source, DescribeMatrix describe,
                    const CompactMatrix*& matrix);

// Binds the product. Weights that are not constant are packed in each run.
Status bind_compact_product(Setup& op, const CompactGemm& gemm, const MatrixSource& source,
                            DescribeMatrix describe);

}  // namespace whittle
