// Dynamic quantization follows each MatMulInteger or ConvInteger with a Cast, a Mul by the scales and often
// an Add of a bias. They become one node, which does the same arithmetic on the sums while they are in the
// cache.
#include "passes/rewriter.hpp"

namespace whittle {
namespace {

constexpr char kMatMul[] = "ScaledMatMulInteger";
constexpr char kConv[] = "ScaledConvInteger";
constexpr size_t kWeights = 1;
constexpr size_t kBias = 5;

bool is_per_column(const Value* value, const Node& product) {
  return value->constant != nullptr && !product.is("ConvInteger") &&
         value->constant->shape() == Shape{product.input(kWeights)->constant->dim(1)};
}

// Whether the value is a constant that broadcasts along the channels of the convolution's result, and no
// other axis.
bool is_per_filter(const Value* value, const Node& conv) {
  const Shape& weights = *conv.constant_shape(kWeights);
  const Tensor* given = value->constant;
  return given != nullptr && given->rank() <= weights.rank() && given->count() == weights[0] &&
         given->shape().back(weights.rank() - 2) == weights[0];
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
  if (cast == nullptr || !fully_read(*cast)) return false;
  const Node* conv = sole_maker(cast->input(0), "ConvInteger");
  const Node* product = conv != nullptr ? conv : sole_maker(cast->input(0), "MatMulInteger");
  const Shape* weights = product != nullptr ? product->constant_shape(kWeights) : nullptr;
  const char* op = conv != nullptr ? kConv : kMatMul;
  if (weights == nullptr ||
      (conv != nullptr ? weights->rank() < 3 : weights->rank() != 2 || !product->attributes.empty()) ||
      !scales_columns(scales, *product) || !Rewriter::can_emit(op, Domain::internal)) {
    return false;
  }
  Node& fused = rewriter.make(
      op, {product->input(0), product->input(1), product->input(2), product->input(3), scales}, *product);
  fused.attributes = product->attributes;
  fused.domain = Domain::internal;
  return Rewriter::replace(node, rewriter.add(fused));
}

bool absorb_bias(Rewriter& rewriter, Node& node, Value* result, Value* bias) {
  Node* fused = result->uses == 1 ? result->producer : nullptr;
  if (fused == nullptr || fused->domain != Domain::internal || fused->input(kBias) != nullptr ||
      fused->constant_shape(kWeights) == nullptr ||
      !(same(fused->op, kConv) ? is_per_filter(bias, *fused)
                               : same(fused->op, kMatMul) && is_per_column(bias, *fused))) {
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
