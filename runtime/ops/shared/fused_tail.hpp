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

  // The epilogue for an output of this shape. It is empty if the residual has another shape, which is only
  // known at run time. finish() then does the work.
  Epilogue epilogue(const Call& call, const Shape& shape) const;
  // Call this once the output is written. If the residual had to be broadcast, it adds the residual and
  // applies the clamp and activation.
  Status finish(Call& call) const;

 private:
  Epilogue epilogue_;
  // Null without a residual.
  BinaryRow add_ = nullptr;
  UnaryRow clamp_ = nullptr;
};

}  // namespace whittle
