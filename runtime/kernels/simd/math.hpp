// Elementary functions of f32 vectors. The polynomials are minimax fits; each comment gives the fit's error,
// to which rounding adds a few units in the last place.
#pragma once

#include "kernels/simd/vectors.hpp"

namespace whittle {
namespace {

template <class... Rest>
WHITTLE_INLINE Floats polynomial(Floats x, float highest, Rest... rest) {
  Floats sum = splat(highest);
  ((sum = hn::MulAdd(sum, x, splat(rest))), ...);
  return sum;
}

// Adding this to a small number rounds it and leaves it, with the exponent's bias, in the low bits.
constexpr float kRoundingShift = 0x1.8p23F + 127;
constexpr float kLog2E = 1.44269504F;

// 2^n from n + kRoundingShift, for n in [-126, 127]; 0 for -127 and infinity for 128.
WHITTLE_INLINE Floats power_of_two(Floats shifted) {
  return hn::BitCast(kF32, hn::ShiftLeft<23>(hn::BitCast(kI32, shifted)));
}

// e^(x - n ln 2), where that exponent is within ln 2 / 2 of zero. Relative error 3e-9.
WHITTLE_INLINE Floats exp_reduced(Floats x, Floats n) {
  // ln 2 in two parts, the first short enough for its product with n to be exact.
  const Floats r = hn::MulAdd(n, splat(2.12194440e-4F), hn::MulAdd(n, splat(-0.693359375F), x));
  return polynomial(r, 0.00138146174F, 0.0083687203F, 0.041668389F, 0.166665211F, 0.49999994F, 1.0F, 1.0F);
}

// For x <= 0. Below 2^-126.5 the result is 0, so a masked score weighs exactly nothing.
WHITTLE_INLINE Floats exp_of_negative(Floats x) {
  x = at_least(x, splat(-88));
  const Floats shifted = hn::MulAdd(x, splat(kLog2E), splat(kRoundingShift));
  return exp_reduced(x, shifted - splat(kRoundingShift)) * power_of_two(shifted);
}

WHITTLE_INLINE Floats exp_of(Floats x) {
  x = between(x, splat(-104), splat(89));
  const Floats shift = splat(kRoundingShift);
  const Floats n = hn::MulAdd(x, splat(kLog2E), shift) - shift;
  // 2^n is applied as two factors, so that the result can be subnormal or overflow.
  const Floats first = hn::MulAdd(n, splat(0.5F), shift);
  return exp_reduced(x, n) * power_of_two(first) * power_of_two(n - (first - shift) + shift);
}

// 2^x for x in [-126, 0]. Relative error 9e-8.
WHITTLE_INLINE Floats exp2_of_negative(Floats x) {
  const Floats shifted = x + splat(kRoundingShift);
  const Floats r = x - (shifted - splat(kRoundingShift));
  return polynomial(r, 0.00132647424F, 0.0096715223F, 0.0555073395F, 0.240222424F, 0.693147004F, 1.0F) *
         power_of_two(shifted);
}

// 1 + e^-x, which is infinite below -88.4.
WHITTLE_INLINE Floats one_over_sigmoid(Floats x) {
  const Floats exponent = between(hn::Neg(x), splat(-88), splat(88.5F));
  const Floats shifted = hn::MulAdd(exponent, splat(kLog2E), splat(kRoundingShift));
  return hn::MulAdd(exp_reduced(exponent, shifted - splat(kRoundingShift)), power_of_two(shifted), splat(1));
}

// Near zero, where 1 - e would lose digits to cancellation, a polynomial takes over. Its relative error is
// 4e-9.
WHITTLE_INLINE Floats tanh_of(Floats x) {
  const Floats size = hn::Abs(x);
  const Floats e = exp_of_negative(size * splat(-2));
  const Floats small = size * polynomial(x * x, -0.00570488581F, 0.0206390005F, -0.0537396893F, 0.133314416F,
                                         -0.333332807F, 1.0F);
  return hn::CopySignToAbs(hn::IfThenElse(size < splat(0.625F), small, (splat(1) - e) / (splat(1) + e)), x);
}

// Away from zero, 1 - erf(x) is computed as 2 to the power of a polynomial. Relative error 4e-8.
WHITTLE_INLINE Floats erf_of(Floats x) {
  const Floats size = at_most(hn::Abs(x), splat(4));
  const Floats small = size * polynomial(x * x, -0.000674943905F, 0.00511433603F, -0.0268346202F,
                                         0.112833768F, -0.3761262F, 1.12837911F);
  const Floats exponent =
      size * polynomial(size, -5.86477872e-05F, 0.000549055112F, -0.00180410349F, -0.000299341715F,
                        0.0278772302F, -0.148330525F, -0.918443382F, -1.62790704F);
  return hn::CopySignToAbs(hn::IfThenElse(size < splat(0.75F), small, splat(1) - exp2_of_negative(exponent)),
                           x);
}

// max(x, 0) - |x| * (the normal distribution's tail beyond |x|). Absolute error 5e-8.
WHITTLE_INLINE Floats gelu_of(Floats x) {
  const Floats size = at_most(hn::Abs(x), splat(5.7F));
  const Floats exponent =
      polynomial(size, -2.83489135e-06F, 3.9377439e-05F, -0.000186179095F, -0.000136938979F, 0.00706342328F,
                 -0.0524961799F, -0.45920819F, -1.15110517F, -1.0F);
  // Unlike max(x, 0), this is NaN for minus infinity, as the definition is.
  const Floats positive = x - at_most(x, splat(0));
  return hn::NegMulAdd(size, exp2_of_negative(exponent), positive);
}

// (1 + tanh u) / 2 is sigmoid(2u).
WHITTLE_INLINE Floats gelu_tanh_of(Floats x) {
  constexpr float kTwiceRootOfTwoOverPi = 1.59576912F;
  return x /
         one_over_sigmoid(x * polynomial(x * x, kTwiceRootOfTwoOverPi * 0.044715F, kTwiceRootOfTwoOverPi));
}

// Unlike at_least() and at_most(), these give NaN if either operand is NaN.
WHITTLE_INLINE Floats greater_of(Floats a, Floats b) {
  return hn::IfThenElse(hn::IsNaN(b), b, at_least(a, b));
}
WHITTLE_INLINE Floats lesser_of(Floats a, Floats b) { return hn::IfThenElse(hn::IsNaN(b), b, at_most(a, b)); }

WHITTLE_INLINE Floats leaky(Floats x, Floats slope) { return hn::IfThenElse(x < splat(0), x * slope, x); }

// log((1 + s) / (1 - s)) for |s| <= 1/3, by its series. Relative error 2e-9.
WHITTLE_INLINE Floats twice_atanh(Floats s) {
  const Floats square = s * s;
  const Floats rest =
      polynomial(square, 2.0F / 15, 2.0F / 13, 2.0F / 11, 2.0F / 9, 2.0F / 7, 2.0F / 5, 2.0F / 3);
  return hn::MulAdd(s * square, rest, s + s);
}

// A positive normal number is 2^whole * e^rest, where |rest| <= ln 2 / 2.
struct Logarithm {
  Floats whole;
  Floats rest;
};

WHITTLE_INLINE Logarithm logarithm_of(Floats x) {
  constexpr int32_t kBitsOfRootOfHalf = 0x3f3504f3;
  const auto bits = hn::BitCast(kI32, x);
  const auto whole = hn::ShiftRight<23>(bits - hn::Set(kI32, kBitsOfRootOfHalf));
  const Floats near_one = hn::BitCast(kF32, bits - hn::ShiftLeft<23>(whole));
  return {hn::ConvertTo(kF32, whole), twice_atanh((near_one - splat(1)) / (near_one + splat(1)))};
}

// For a positive normal number.
WHITTLE_INLINE Floats log_of(Floats x) {
  const Logarithm log = logarithm_of(x);
  return hn::MulAdd(log.whole, splat(0.693359375F), hn::MulAdd(log.whole, splat(-2.12194440e-4F), log.rest));
}

// Within these limits a power is a normal number, and the error of the logarithm is not magnified much.
constexpr float kLargestExponent = 4;
constexpr float kLargestBase = 0x1p30F;

WHITTLE_INLINE Floats power_of(Floats x, Floats exponent) {
  const Logarithm log = logarithm_of(x);
  // The exponent's first 12 bits have an exact product with the whole part.
  const Floats high = hn::BitCast(kF32, hn::BitCast(kI32, exponent) & hn::Set(kI32, -0x1000));
  const Floats shifted = high * log.whole + splat(kRoundingShift);
  const Floats fraction =
      hn::MulAdd(exponent - high, log.whole, high * log.whole - (shifted - splat(kRoundingShift)));
  return exp_of(hn::MulAdd(fraction, splat(1 / kLog2E), exponent * log.rest)) * power_of_two(shifted);
}

// Up to here, the products in sine_of() are exact.
constexpr float kLargestAngle = 8192;

// sin(x) if `turn` is 0, and cos(x) if it is a half.
WHITTLE_INLINE Floats sine_of(Floats x, float turn) {
  constexpr float kShift = 0x1.8p23F;
  const Floats shifted = hn::MulAdd(x, splat(0.318309886F), splat(turn)) + splat(kShift);
  const Floats half_turns = shifted - splat(kShift) - splat(turn);
  // Pi in four parts, of which the first three are short.
  Floats r = hn::NegMulAdd(half_turns, splat(0x1.92p1F), x);
  r = hn::NegMulAdd(half_turns, splat(0x1.fb4p-11F), r);
  r = hn::NegMulAdd(half_turns, splat(0x1.444p-23F), r);
  r = hn::NegMulAdd(half_turns, splat(0x1.68c234p-38F), r);
  // The series has an error of 7e-10 at a quarter turn.
  const Floats sine = r * polynomial(r * r, 1.0F / 6227020800.0F, -1.0F / 39916800, 1.0F / 362880,
                                     -1.0F / 5040, 1.0F / 120, -1.0F / 6, 1.0F);
  return hn::Xor(sine, hn::BitCast(kF32, hn::ShiftLeft<31>(hn::BitCast(kI32, shifted))));
}

WHITTLE_INLINE Floats softplus_of(Floats x) {
  const Floats e = exp_of(hn::Neg(hn::Abs(x)));
  return at_least(x, splat(0)) + twice_atanh(e / (e + splat(2)));
}

// With e = exp(x), tanh(log(1 + e)) is n / (n + 2) for n = e * (e + 2). Above 20 that rounds to 1.
WHITTLE_INLINE Floats mish_of(Floats x) {
  const Floats e = exp_of(at_most(x, splat(20)));
  const Floats n = e * (e + splat(2));
  return x * (n / (n + splat(2)));
}

}  // namespace
}  // namespace whittle
