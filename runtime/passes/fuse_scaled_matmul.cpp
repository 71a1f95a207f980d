// Dynamic quantization follows each MatMulInteger with a Cast, a Mul by the scales and often an Add of a
// bias. They become one node, which does the same arithmetic on the sums while they are in the cache.
#include "passes/rewriter.hpp"

namespace whittle {
namespace {

constexpr char kFused[] = "ScaledMatMulInteger";
constexpr size_t kWeights = 1;
constexpr size_t kBias = 5;

bool is_per_column(const Value* value, const Node& product) {
  return value->constant != nullptr &&
         value->constant->shape() == Shape{product.input(kWeights)->constant->dim(1)};
}

bool is_scalar(const Value* value) {
  if (value->constant != nullptr) return value->constant->rank() == 0;
  return value->producer != nullptr && value->producer->is("DynamicQuantizeLinear") &&
         value == value->producer->output(1);
}

// Whether the value is known to be a scalar or to have one element for each column.
bool scales_columns(const Value* value, const Node& product) {
  const auto fits = [&](const Value* factor) { return is_scalar(factor) || is_per_column(factor, product); };
  const Node* factors = plain_producer(value, "Mul");
  return factors != nullptr ? fits(factors->input(0)) && fits(factors->input(1)) : fits(value);
}

const Node* sole_maker(const Value* value, const char* op) {
  return value->uses == 1 && value->producer != nullptr && value->producer->is(op) &&
                 !value->producer->refused
             ? value->producer
             : nullptr;
}

bool absorb_scales(Rewriter& rewriter, Node& node, const Value* sums, Value* scales) {
  const Node* cast = sole_maker(sums, "Cast");
  const Node* product = cast != nullptr ? sole_maker(cast->input(0), "MatMulInteger") : nullptr;
  if (product == nullptr || !fully_read(*cast) || !product->attributes.empty() ||
      product->constant_shape(kWeights) == nullptr || product->constant_shape(kWeights)->rank() != 2 ||
      !scales_columns(scales, *product) || !Rewriter::can_emit(kFused, Domain::internal)) {
    return false;
  }
  Node& fused = rewriter.make(
      kFused, {product->input(0), product->input(1), product->input(2), product->input(3), scales}, *product);
  fused.domain = Domain::internal;
  return Rewriter::replace(node, rewriter.add(fused));
}

bool absorb_bias(Rewriter& rewriter, Node& node, Value* result, Value* bias) {
  Node* fused = result->uses == 1 ? result->producer : nullptr;
  if (fused == nullptr || fused->domain != Domain::internal || !same(fused->op, kFused) ||
      fused->input(kBias) != nullptr || !is_per_column(bias, *fused)) {
    return false;
  }
  fused->set_input(rewriter.region, kBias, bias);
  return Rewriter::replace(node, result);
}

}  // namespace

bool fuse_scaled_matmul(Rewriter& rewriter, Node& node) {
  const bool scales = is_plain(node, "Mul");
  if (!scales && !is_plain(node, "Add")) return false;
  for (size_t side = 0; side < 2; ++side) {
    Value* result = node.input(side);
    Value* other = node.input(1 - side);
    if (scales ? absorb_scales(rewriter, node, result, other) : absorb_bias(rewriter, node, result, other))
      return true;
  }
  return false;
}

}  // namespace whittle
