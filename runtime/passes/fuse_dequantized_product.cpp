// A Conv, Gemm or MatMul of two DequantizeLinear that fuse_quantized_product left, because its result or its
// bias is not quantized, still multiplies integers. Its sums are then scaled to f32. Quantization-aware
// training writes such graphs.
#include "passes/quantized_products.hpp"
#include "passes/rewriter.hpp"

namespace whittle {

bool fuse_dequantized_product(Rewriter& rewriter, Node& node) {
  const bool is_conv = is_open(node, "Conv");
  if (!is_conv && !is_plain(node, "MatMul")) return false;
  // Gemm's transposed weights are those of a convolution with no spatial axes.
  const bool convolves = is_conv || node.fusion.transposed_right;
  const int axis = convolves ? 0 : 1;
  const char* op = convolves ? "ScaledConvInteger" : "ScaledMatMulInteger";
  const Node* x = node.input(0)->producer;
  const Node* w = dequantizer(node.input(1), axis);
  const Shape* shape = w != nullptr ? weights_shape(*w) : nullptr;
  if (!is_per_tensor(x, "DequantizeLinear") || shape == nullptr ||
      (is_conv ? shape->rank() < 3 : shape->rank() != 2))
    return false;
  const Tensor& w_scales = *w->constant(1);
  const DType types[] = {x->input(0)->type.element, w->input(0)->type.element};
  const auto has_zero_points = [](const Node& source) {
    return source.input(2) == nullptr ||
           (source.constant_shape(2) != nullptr && source.constant_shape(2)->rank() <= 1 &&
            source.constant_shape(2)->count() == source.constant(1)->count());
  };
  if (!is_byte(types[0]) || !is_byte(types[1]) || !has_zero_points(*x) || !has_zero_points(*w) ||
      (w_scales.count() != 1 && w_scales.shape() != Shape{(*shape)[axis]}) ||
      (convolves ? shape->count(1) : (*shape)[0]) > kMostByteDepth ||
      !rewriter.afford(3 * w_scales.bytes()) || !has_moderate_scales(*x, true) ||
      !has_moderate_scales(*w, true) || !Rewriter::can_emit(op, Domain::internal)) {
    return false;
  }

  Value* factors = rewriter.make_constant({w_scales.count()});
  if (factors == nullptr) return false;
  for (int64_t index = 0; index < w_scales.count(); ++index)
    factors->constant->data<float>()[index] = *x->constant(1)->data<float>() * w_scales.data<float>()[index];
  Node& fused = rewriter.make(
      op, {x->input(0), w->input(0), x->input(2), w->input(2), factors, node.input(Fusion::kBiasInput)},
      node);
  fused.domain = Domain::internal;
  fused.attributes = node.attributes;
  fused.fusion.new_left_axis = node.fusion.new_left_axis;
  return Rewriter::replace(node, rewriter.add(fused));
}

}  // namespace whittle
