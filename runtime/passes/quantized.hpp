// What the passes over quantized graphs share.
#pragma once

#include "passes/rewriter.hpp"

namespace whittle {

// Whether the node is `op`, a QuantizeLinear or DequantizeLinear, with one constant scale for all elements.
inline bool is_per_tensor(const Node* node, const char* op) {
  return node != nullptr && node->is(op) && !node->refused && fully_read(*node) &&
         node->constant(1) != nullptr && node->constant(1)->count() == 1;
}

}  // namespace whittle
