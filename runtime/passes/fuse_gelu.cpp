// Replaces 0.5 * x * (1 + Erf(x / sqrt 2)), or its approximation with Tanh, by Gelu. The factors may be in
// any order.
#include "graph/features.hpp"
#include "passes/rewriter.hpp"

namespace whittle {
namespace {

constexpr float kRootOfTwo = 1.41421356F;
constexpr float kRootOfTwoOverPi = 0.797884561F;

bool is_erf_of(const Value* value, const Value* x) {
  const Node* erf = plain_producer(value, "Erf");
  return erf != nullptr && (without_constant(erf->input(0), "Div", kRootOfTwo) == x ||
                            without_constant(erf->input(0), "Mul", 1 / kRootOfTwo) == x);
}

bool is_tanh_of(const Value* value, const Value* x) {
  const Node* tanh = plain_producer(value, "Tanh");
  if (!CC_KEPT(features, "tanh_gelu") || tanh == nullptr) return false;
  const Node* sum = plain_producer(without_constant(tanh->input(0), "Mul", kRootOfTwoOverPi), "Add");
  const Value* cube = without_constant(other_operand(sum, x), "Mul", 0.044715F);
  const Value* square = other_operand(plain_producer(cube, "Mul"), x);
  return without_constant(cube, "Pow", 3) == x || other_operand(plain_producer(square, "Mul"), x) == x;
}

}  // namespace

bool fuse_gelu(Rewriter& rewriter, Node& node) {
  if (!is_plain(node, "Mul")) return false;
  // Two factors remain once the half is taken off the whole product or off one of them.
  Value* factors[] = {node.input(0), node.input(1)};
  if (const Node* inner = plain_producer(without_constant(node.outputs[0], "Mul", 0.5F), "Mul")) {
    factors[0] = inner->input(0);
    factors[1] = inner->input(1);
  } else if (Value* first = without_constant(factors[0], "Mul", 0.5F)) {
    factors[0] = first;
  } else if (Value* second = without_constant(factors[1], "Mul", 0.5F)) {
    factors[1] = second;
  } else {
    return false;
  }
  for (size_t side = 0; side < 2; ++side) {
    Value* x = factors[side];
    const Value* curve = without_constant(factors[1 - side], "Add", 1);
    const bool exact = is_erf_of(curve, x);
    if ((!exact && !is_tanh_of(curve, x)) || !Rewriter::can_emit("Gelu")) continue;
    // cc-annotate: allow, since finding this form needs the gate even if the node is never prepared.
    if (!exact) static_cast<void>(CC_OPTIONAL(features, "tanh_gelu"));
    Node& fused =
        rewriter.make("Gelu", {x}, node).set_string(rewriter.region, "approximate", exact ? "none" : "tanh");
    return Rewriter::replace(node, rewriter.add(fused));
  }
  return false;
}

}  // namespace whittle
