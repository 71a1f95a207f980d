// Operators on truth values and on the bits of integers.
#include "ops/shared/formula.hpp"

#include CC_DOMAIN(ops_logic)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_logic);

WHITTLE_OPERATOR(Not, 1, "b:b") {
  return bind_unary(op, unary_row<bool>([](bool x) { return !x; }));
}

WHITTLE_OPERATOR(And, 1, "bb:b") {
  return bind_binary(op, binary_row<bool>([](bool a, bool b) { return a && b; }));
}

WHITTLE_OPERATOR(Or, 1, "bb:b") {
  return bind_binary(op, binary_row<bool>([](bool a, bool b) { return a || b; }));
}

WHITTLE_OPERATOR(Xor, 1, "bb:b") {
  return bind_binary(op, binary_row<bool>([](bool a, bool b) { return a != b; }));
}

WHITTLE_OPERATOR(BitwiseNot, 18, "T:T") {
  return bind_unary_formula(op, kIntegers, [](auto x) { return ~x; });
}

WHITTLE_OPERATOR(BitwiseAnd, 18, "TT:T") {
  return bind_binary_formula(op, kIntegers, [](auto a, auto b) { return a & b; });
}

WHITTLE_OPERATOR(BitwiseOr, 18, "TT:T") {
  return bind_binary_formula(op, kIntegers, [](auto a, auto b) { return a | b; });
}

WHITTLE_OPERATOR(BitwiseXor, 18, "TT:T") {
  return bind_binary_formula(op, kIntegers, [](auto a, auto b) { return a ^ b; });
}

// A shift by the type's width or more gives 0.
WHITTLE_OPERATOR(BitShift, 11, "TT:T") {
  const char* direction = op.node().get_string("direction", "");
  if (same(direction, "LEFT")) {
    return bind_binary_formula(op, kUnsigned,
                               [](auto a, auto b) { return b < 8 * sizeof(a) ? uint64_t{a} << b : 0; });
  }
  REQUIRE(same(direction, "RIGHT"), "attribute 'direction' must be LEFT or RIGHT");
  return bind_binary_formula(op, kUnsigned, [](auto a, auto b) { return b < 8 * sizeof(a) ? a >> b : 0; });
}

}  // namespace whittle
