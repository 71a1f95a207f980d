// What the operators of com.microsoft share when they expand into standard ones.
#pragma once

#include "ops/framework/setup.hpp"

namespace whittle {

// For a signature in which required inputs come after optional ones.
inline Status require_inputs(const Setup& op, Span<const size_t> indices) {
  for (const size_t index : indices) REQUIRE(op.has(index), "input %zu is missing", index);
  return {};
}

inline bool is_read(const Setup& op, size_t output) {
  return op.node().output(output) != nullptr && op.node().output(output)->uses > 0;
}

// `addend` may be null.
inline Value* plus(Setup& op, Value* value, Value* addend) {
  return addend != nullptr ? op.emit("Add", {value, addend}) : value;
}

// Hands the attributes that nothing has read so far to the node that makes `value`, which reports the unknown
// ones when it is prepared. That node's operator must have no lowering.
inline Value* with_other_attributes(const Setup& op, Value* value) {
  for (Attribute& attribute : op.node().attributes) {
    if (!attribute.read) value->producer->attributes.push(op.region(), attribute);
    attribute.read = true;
  }
  return value;
}

// Integer sums times the scales of both operands, in the form that fuse_scaled_matmul makes one node of.
inline Value* rescaled(Setup& op, Value* sums, Value* left_scale, Value* right_scale) {
  return op.emit("Mul", {op.cast(sums, DType::f32), op.emit("Mul", {left_scale, right_scale})});
}

}  // namespace whittle
