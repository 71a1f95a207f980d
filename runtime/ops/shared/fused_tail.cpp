#include "ops/shared/fused_tail.hpp"

#include <cc/gates.h>

#include "kernels/elementwise.hpp"
#include "kernels/simd/rows.hpp"

#include CC_DOMAIN(passes)

namespace whittle {
namespace {

constexpr bool kResiduals = CC_KEPT(passes, "fuse_residual");

}  // namespace

Epilogue epilogue_of(const Fusion& fusion) {
  return {.low = fusion.low,
          .high = fusion.high,
          .activation = fusion.activation != nullptr ? fusion.activation->unary : nullptr};
}

FusedTail::FusedTail(const Setup& op) : epilogue_(epilogue_of(op.node().fusion)) {
  if (kResiduals && op.has(Fusion::kResidualInput)) {
    add_ = WHITTLE_SIMD(op.isa(), RowKernels, add);
    clamp_ = WHITTLE_SIMD(op.isa(), RowKernels, clamp);
  }
}

Epilogue FusedTail::epilogue(const Call& call, const Shape& shape) const {
  if (!kResiduals || add_ == nullptr) return epilogue_;
  const Tensor& residual = call.in(Fusion::kResidualInput);
  if (residual.shape() != shape) return {};
  Epilogue with_residual = epilogue_;
  with_residual.residual = residual.data<float>();
  return with_residual;
}

Status FusedTail::finish(Call& call) const {
  const Tensor& residual = call.in(Fusion::kResidualInput);
  Tensor& out = call.out();
  if (!kResiduals || add_ == nullptr || residual.shape() == out.shape()) return {};
  const Tensor product = out;
  Shape shape;
  TRY(broadcast(product.shape(), residual.shape(), shape));
  TRY(call.allocate(0, shape));
  map_binary(call.workers(), add_, product, residual, out);
  map_unary(call.workers(), {clamp_, {epilogue_.low, epilogue_.high}}, out, out);
  if (epilogue_.activation != nullptr) map_unary(call.workers(), *epilogue_.activation, out, out);
  return {};
}

}  // namespace whittle
