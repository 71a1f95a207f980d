// QuantizeLinear(Conv(DequantizeLinear(x), DequantizeLinear(w))) is a QLinearConv, and the same goes for Gemm
// and MatMul. A Relu or Clip may follow a Conv or Gemm. This has to run before constants are folded, which
// would turn the weights into f32.
#include "kernels/bytes.hpp"
#include "passes/quantized_products.hpp"
#include "passes/rewriter.hpp"

namespace whittle {
namespace {

// Whether the bias is quantized in the units of the product's sums, so that it can be added to them as it is.
bool is_summable(const Node* bias, const Node& x, const Node& w) {
  const Tensor* values = bias != nullptr ? bias->constant(0) : nullptr;
  const Tensor* weights = w.input(0)->constant;
  if (values == nullptr || weights == nullptr || values->type() != DType::i32 || weights->rank() == 0 ||
      values->shape() != Shape{weights->dim(0)} ||
      (bias->input(2) != nullptr && bias->constant(2) == nullptr)) {
    return false;
  }
  const auto scales_of = [](const Node& node) {
    return Span<const float>(node.constant(1)->data<float>(), node.constant(1)->count());
  };
  const auto scale = [](Span<const float> scales, size_t index) {
    return index < scales.size() || scales.size() == 1 ? scales[min(index, scales.size() - 1)] : -1;
  };
  const float x_scale = scales_of(x)[0];
  const Span<const float> w_scales = scales_of(w);
  const Span<const float> bias_scales = scales_of(*bias);
  const size_t count = values->count();
  for (size_t index = 0; index < count; ++index) {
    const float unit = x_scale * scale(w_scales, index);
    if (!(__builtin_fabsf(scale(bias_scales, index) - unit) <= 1e-6F * unit)) return false;
  }
  if (const Tensor* zero_points = bias->constant(2)) {
    for (const int32_t zero : Span(zero_points->data<int32_t>(), zero_points->count())) {
      if (zero != 0) return false;
    }
  }
  return true;
}

}  // namespace

bool fuse_quantized_product(Rewriter& rewriter, Node& node) {
  if (!is_per_tensor(&node, "QuantizeLinear") || node.get_int("precision", 0) > static_cast<int>(DType::f32))
    return false;
  Fusion bounds;
  const Value* result = without_clamp(node.input(0), bounds);
  const Node* product = sole_producer(result, "Conv");
  const Value* bias = product != nullptr ? product->input(Fusion::kBiasInput) : nullptr;
  if (product == nullptr) {
    // Gemm has become a MatMul and an Add.
    const Node* sum = result->uses == 1 ? plain_producer(result, "Add") : nullptr;
    product = sole_producer(sum != nullptr ? sum->input(0) : result, "MatMul");
    if (product == nullptr || product->input(Fusion::kBiasInput) != nullptr) return false;
    bias = sum != nullptr ? sum->input(1) : nullptr;
  }
  // Gemm's transposed weights are those of a convolution with no spatial axes.
  const bool convolves = product->is("Conv") || product->fusion.transposed_right;
  if (result != node.input(0) && !(convolves && *node.constant(1)->data<float>() > 0)) return false;
  const char* fused_op = convolves ? "QLinearConv" : "QLinearMatMul";
  const Node* x = product->input(0)->producer;
  const Node* w = dequantizer(product->input(1), convolves ? 0 : 1);
  if (!is_per_tensor(x, "DequantizeLinear") || w == nullptr) return false;
  if (!convolves && !is_per_tensor(w, "DequantizeLinear") &&
      (w->input(0)->constant == nullptr || w->input(0)->constant->rank() != 2)) {
    return false;
  }
  const Node* quantized_bias = bias != nullptr ? dequantizer(bias, 0) : nullptr;
  const DType types[] = {x->input(0)->type.element, w->input(0)->type.element, node.outputs[0]->type.element};
  // The checks below read a few numbers for each filter, which is charged to the load's budget.
  const Shape* bias_shape = quantized_bias != nullptr ? quantized_bias->constant_shape(0) : nullptr;
  const int64_t filters = max(w->constant(1)->count(), bias_shape != nullptr ? bias_shape->count() : 0);
  if (!is_byte(types[0]) || !is_byte(types[1]) || !is_byte(types[2]) ||
      !rewriter.afford(4 * filters * sizeof(float)) ||
      (bias != nullptr && !(convolves && is_summable(quantized_bias, *x, *w))) ||
      (convolves && !sums_fit(*w, quantized_bias)) || !has_moderate_scales(*x, false) ||
      !has_moderate_scales(*w, false) || !has_moderate_scales(node, true) || !Rewriter::can_emit(fused_op)) {
    return false;
  }

  Node& fused =
      rewriter.make(fused_op,
                    {x->input(0), x->input(1), zero_point(rewriter, *x, types[0]), w->input(0), w->input(1),
                     zero_point(rewriter, *w, types[1]), node.input(1), zero_point(rewriter, node, types[2])},
                    *product);
  if (bias != nullptr) fused.set_input(rewriter.region, fused.inputs.size(), quantized_bias->input(0));
  fused.attributes = product->attributes;
  fused.fusion.new_left_axis = product->fusion.new_left_axis;
  fused.fusion.low = bounds.low;
  fused.fusion.high = bounds.high;
  fused.fusion.real_sums = true;
  return Rewriter::replace(node, rewriter.add(fused));
}

}  // namespace whittle
