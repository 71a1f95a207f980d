// What the passes over quantized graphs share.
#pragma once

#include "passes/rewriter.hpp"

namespace whittle {

// Whether the node is `op`, a QuantizeLinear or DequantizeLinear, with one constant scale for all elements.
inline bool is_per_tensor(const Node* node, const char* op) {
  return node != nullptr && node->is(op) && !node->refused && fully_read(*node) &&
         node->constant(1) != nullptr && node->constant(1)->count() == 1;
}

// Returns a DequantizeLinear's or QuantizeLinear's zero point, or a constant 0 if it has none, since the
// fused operators require one.
inline Value* zero_point(Rewriter& rewriter, const Node& node, DType type) {
  static constexpr uint8_t kZero = 0;
  return node.input(2) != nullptr ? node.input(2) : rewriter.graph.add_constant(Tensor(type, {}, &kZero));
}

// If `value` has one use and comes from a Relu, or from a Clip with constant bounds, returns that node's
// input and puts the bounds into `fusion`. Otherwise returns `value`.
inline Value* without_clamp(Value* value, Fusion& fusion) {
  const Node* node = value->uses == 1 ? value->producer : nullptr;
  if (node == nullptr) return value;
  float low = 0;
  float high = kInfinity;
  if (!is_plain(*node, "Relu")) {
    high = __FLT_MAX__;
    low = -high;
    if (!is_plain(*node, "Clip") || node->opset < 11 || !node->constant_float(1, low) ||
        !node->constant_float(2, high) || !(low <= high))
      return value;
  }
  fusion.low = low;
  fusion.high = high;
  return node->input(0);
}

}  // namespace whittle
