// Operators on truth values and on the bits of integers.
#include "ops/shared/formula.hpp"

#include CC_DOMAIN(ops_logic)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_logic);
namespace {

// A bool is 0 or 1, so a bitwise function does for a vector of them.
template <class Function>
constexpr BinaryRow truth_row(Function /*function*/) {
  return [](const void* a, size_t a_step, const void* b, size_t b_step, void* y, size_t count) {
    using Truths [[gnu::vector_size(16), gnu::may_alias, gnu::aligned(1)]] = uint8_t;
    if (count == 0) return;
    const auto* left = static_cast<const uint8_t*>(a);
    const auto* right = static_cast<const uint8_t*>(b);
    const Truths repeated[] = {*left + Truths{}, *right + Truths{}};
    const Truths* lefts = a_step == 0 ? &repeated[0] : static_cast<const Truths*>(a);
    const Truths* rights = b_step == 0 ? &repeated[1] : static_cast<const Truths*>(b);
    // With `auto`, the compiler would forget that the address may be unaligned.
    Truths* to = static_cast<Truths*>(y);
    size_t i = 0;
    constexpr size_t kUnrolled = 8;
    for (; i + kUnrolled * sizeof(Truths) <= count; i += kUnrolled * sizeof(Truths)) {
#pragma GCC unroll 8
      for (size_t n = 0; n < kUnrolled; ++n, lefts += a_step, rights += b_step)
        *to++ = Function{}(*lefts, *rights);
    }
    for (; i + sizeof(Truths) <= count; i += sizeof(Truths), lefts += a_step, rights += b_step)
      *to++ = Function{}(*lefts, *rights);
    for (; i < count; ++i)
      static_cast<uint8_t*>(y)[i] = static_cast<uint8_t>(Function{}(left[i * a_step], right[i * b_step]));
  };
}

constexpr BinaryRow kEither = truth_row([](auto a, auto b) { return a ^ b; });

}  // namespace

WHITTLE_OPERATOR(onnx, Not, 1, "b:b", kElementwise) {
  return bind_unary(op, [](const void* x, void* y, size_t count, const float* /*parameters*/) {
    constexpr bool kTrue = true;
    kEither(x, 1, &kTrue, 0, y, count);
  });
}

WHITTLE_OPERATOR(onnx, And, 1, "bb:b", kElementwise) {
  return bind_binary(op, truth_row([](auto a, auto b) { return a & b; }));
}

WHITTLE_OPERATOR(onnx, Or, 1, "bb:b", kElementwise) {
  return bind_binary(op, truth_row([](auto a, auto b) { return a | b; }));
}

WHITTLE_OPERATOR(onnx, Xor, 1, "bb:b", kElementwise) { return bind_binary(op, kEither); }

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
