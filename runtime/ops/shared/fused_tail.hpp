// The residual, clamp and activation that passes have merged into an f32 Conv or product.
#pragma once

#include "kernels/gemm.hpp"
#include "ops/framework/setup.hpp"

namespace whittle {

// The clamp and activation alone.
Epilogue epilogue_of(const Fusion& fusion);

class FusedTail {
 public:
  explicit FusedTail(const Setup& op);

  // For an output of this shape. Empty if the residual has another shape, which only a run can tell.
  Epilogue epilogue(const Call& call, const Shape& shape) const;
  // Once the output is written: does what the epilogue could not.
  Status finish(Call& call) const;

 private:
  Epilogue epilogue_;
  // Null without a residual.
  BinaryRow add_ = nullptr;
  UnaryRow clamp_ = nullptr;
};

}  // namespace whittle
