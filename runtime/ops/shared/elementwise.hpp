// Binds the kernels of elementwise operators.
#pragma once

#include "kernels/chain.hpp"
#include "kernels/elementwise.hpp"
#include "ops/framework/setup.hpp"

namespace whittle {

Status bind_unary(Setup& op, UnaryRow row, float alpha = 0, float beta = 0);
// With numpy's broadcasting, or the `broadcast` and `axis` attributes before opset 7.
Status bind_binary(Setup& op, BinaryRow row);
// Like bind_binary(), for integers, where a zero in the second operand is an error.
Status bind_integer_division(Setup& op, BinaryRow row);
// Combines one or more inputs from left to right.
Status bind_variadic(Setup& op, BinaryRow row);
Status bind_selection(Setup& op, SelectRow row);

// Sets the row function of `step` to that of a prepared node. False unless one of the functions above bound
// the node's kernel, and that function alone does its work.
bool read_step(const Node& node, Chain::Step& step);

// A FusedElementwise holds its chain in this attribute.
inline constexpr char kChainAttribute[] = "chain";
inline const Chain& chain_of(const Node& node) {
  return *static_cast<const Chain*>(node.attribute(kChainAttribute, Attribute::Kind::none)->data);
}

}  // namespace whittle
