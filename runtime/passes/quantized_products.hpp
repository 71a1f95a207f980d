// What the passes share that turn a product of dequantized operands into one of integers.
#pragma once

#include "kernels/bytes.hpp"
#include "passes/quantized.hpp"

namespace whittle {

// Returns the DequantizeLinear that makes `value`, if it has one constant scale or a constant vector of
// scales along `axis`. Otherwise null.
inline const Node* dequantizer(const Value* value, int64_t axis) {
  const Node* node = value->producer;
  if (is_per_tensor(node, "DequantizeLinear")) return node;
  const bool matches = node != nullptr && node->is("DequantizeLinear") && !node->refused &&
                       fully_read(*node) && node->constant(1) != nullptr &&
                       node->get_int("axis", 1) == axis && node->get_int("block_size", 0) == 0;
  return matches ? node : nullptr;
}

// The shape of the weights that a DequantizeLinear reads, or null if they are not known at load.
inline const Shape* weights_shape(const Node& w) {
  // After quantization-aware training, the weights are floats that a QuantizeLinear in the graph quantizes.
  const Node* quantizer = w.input(0)->producer;
  return (quantizer != nullptr && quantizer->is("QuantizeLinear") ? quantizer : &w)->constant_shape(0);
}

// Whether a convolution's sums fit in 32 bits for any input. The float sums that they replace never wrap
// around. `bias` is null, or dequantizes constant i32.
inline bool sums_fit(const Node& w, const Node* bias) {
  const Shape* shape = weights_shape(w);
  if (shape == nullptr || shape->rank() < 2) return false;
  const int64_t room = INT32_MAX - min(shape->count(1), kMostByteDepth + 1) * kLargestByteProduct;
  bool fit = room >= 0;
  if (bias == nullptr) return fit;
  for (const int32_t offset : Span(bias->constant(0)->data<int32_t>(), bias->constant(0)->count()))
    fit &= offset <= room && offset >= -room;
  return fit;
}

// Whether the scales, which the fused kernel multiplies into one factor, are far from overflowing there.
inline bool has_moderate_scales(const Node& node, bool divides) {
  constexpr float kLargest = 0x1p40F;
  bool moderate = true;
  for (const float scale : Span(node.constant(1)->data<float>(), node.constant(1)->count()))
    moderate &= __builtin_fabsf(scale) <= kLargest && (!divides || __builtin_fabsf(scale) >= 1 / kLargest);
  return moderate;
}

}  // namespace whittle
