// Operators on truth values and on the bits of integers.
#include "ops/shared/formula.hpp"

#include CC_DOMAIN(ops_logic)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_logic);

WHITTLE_OPERATOR(onnx, Not, 1, "b:b", kElementwise) {
  return bind_unary(op, unary_row<bool>([](bool x) { return !x; }));
}

WHITTLE_OPERATOR(onnx, And, 1, "bb:b", kElementwise) {
  return bind_binary(op, binary_row<bool>([](bool a, bool b) { return a && b; }));
}

WHITTLE_OPERATOR(onnx, Or, 1, "bb:b", kElementwise) {
  return bind_binary(op, binary_row<bool>([](bool a, bool b) { return a || b; }));
}

WHITTLE_OPERATOR(onnx, Xor, 1, "bb:b", kElementwise) {
  return bind_binary(op, binary_row<bool>([](bool a, bool b) { return a != b; }));
}

WHITTLE_OPERATOR(onnx, BitwiseNot, 18, "T:T", kElementwise) {
  return bind_unary_formula(op, kIntegers, [](auto x) { return ~x; });
}

WHITTLE_OPERATOR(onnx, BitwiseAnd, 18, "TT:T", kElementwise) {
  return bind_binary_formula(op, kIntegers, [](auto a, auto b) { return a & b; });
}

WHITTLE_OPERATOR(onnx, BitwiseOr, 18, "TT:T", kElementwise) {
  return bind_binary_formula(op, kIntegers, [](auto a, auto b) { return a | b; });
}

WHITTLE_OPERATOR(onnx, BitwiseXor, 18, "TT:T", kElementwise) {
  return bind_binary_formula(op, kIntegers, [](auto a, auto b) { return a ^ b; });
}

// A shift by the type's width or more gives 0.
WHITTLE_OPERATOR(onnx, BitShift, 11, "TT:T", kElementwise) {
  const char* direction = op.node().get_string("direction", "");
  if (same(direction, "LEFT")) {
    return bind_binary_formula(op, kUnsigned,
                               [](auto a, auto b) { return b < 8 * sizeof(a) ? uint64_t{a} << b : 0; });
  }
  REQUIRE(same(direction, "RIGHT"), "attribute 'direction' must be LEFT or RIGHT");
  return bind_binary_formula(op, kUnsigned, [](auto a, auto b) { return b < 8 * sizeof(a) ? a >> b : 0; });
}

}  // namespace whittle
