// What the passes share that take an operator out from between DequantizeLinear and QuantizeLinear.
#pragma once

#include "kernels/bytes.hpp"
#include "passes/quantized.hpp"

namespace whittle {

// Whether the node is `op`, between f32 and bytes, with one constant scale and zero point.
inline bool converts_bytes(const Node* node, const char* op) {
  if (!is_per_tensor(node, op) || node->kernel.run != nullptr) return false;
  const bool quantizes = node->input(0)->type.element == DType::f32;
  return is_byte((quantizes ? node->outputs[0] : node->input(0))->type.element) &&
         (!quantizes || node->fusion.quotient_type == DType::f32) &&
         (node->input(2) == nullptr || (node->constant(2) != nullptr && node->constant(2)->count() == 1));
}

// The DequantizeLinear that makes `value` from bytes which are known only in a run, or null.
inline const Node* byte_source(const Value* value) {
  const Node* node = value != nullptr ? value->producer : nullptr;
  return converts_bytes(node, "DequantizeLinear") && node->input(0)->constant == nullptr ? node : nullptr;
}

inline float scale_of(const Node& conversion) { return *conversion.constant(1)->data<float>(); }

// Whether the scale is positive, and so far from the limits of f32 that no sum of its steps is lost to them.
inline bool has_usual_scale(const Node& conversion) {
  return scale_of(conversion) >= 0x1p-60F && scale_of(conversion) <= 0x1p60F;
}

// A node like `model`, with another first input. It is not yet added.
inline Node& make_like(Rewriter& rewriter, const Node& model, Value* input) {
  Node& node = rewriter.make(model.op, model.inputs, model);
  node.set_input(rewriter.region, 0, input);
  node.domain = model.domain;
  node.opset = model.opset;
  node.attributes = model.attributes;
  return node;
}

// Whether the QuantizeLinear gives back the bytes that the DequantizeLinear was given.
inline bool undoes(const Node& quantize, const Node& dequantize) {
  const auto zero = [](const Node& node) {
    return node.input(2) != nullptr ? *node.constant(2)->data<uint8_t>() : 0;
  };
  return quantize.outputs[0]->type == dequantize.input(0)->type &&
         scale_of(quantize) == scale_of(dequantize) && zero(quantize) == zero(dequantize) &&
         has_usual_scale(quantize);
}

}  // namespace whittle
