// Vectors from and to 16-bit floats.
#pragma once

#include "kernels/simd/integer_vectors.hpp"

namespace whittle {
namespace {

WHITTLE_INLINE Words load(const uint16_t* from) {
  return hn::PromoteTo(kI32, hn::LoadU(hn::Rebind<uint16_t, decltype(kI32)>(), from));
}

WHITTLE_INLINE Floats load_bf16(const uint16_t* from) {
  return hn::BitCast(kF32, hn::ShiftLeft<16>(load(from)));
}

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64
#define WHITTLE_CONVERTS_F16
constexpr hn::Rebind<hwy::float16_t, decltype(kF32)> kF16;
#endif

WHITTLE_INLINE Floats load_f16(const uint16_t* from) {
#ifdef WHITTLE_CONVERTS_F16
  return hn::PromoteTo(kF32, hn::LoadU(kF16, reinterpret_cast<const hwy::float16_t*>(from)));
#else
  // Highway's own emulation takes infinity and NaN for large numbers.
  const Words code = load(from);
  const Words magnitude = hn::ShiftLeft<13>(code & splat_word(0x7fff));
  const Words finite = hn::BitCast(kI32, hn::BitCast(kF32, magnitude) * splat(0x1p112F));
  const Words bits =
      hn::IfThenElse(magnitude < splat_word(0x7c00 << 13), finite, magnitude | splat_word(0x7f800000));
  return hn::BitCast(kF32, bits | hn::ShiftLeft<16>(code & splat_word(0x8000)));
#endif
}

// Gives the bits of encode_f16() in kernels/narrow.hpp, which explains the steps.
WHITTLE_INLINE void store_f16(Floats value, uint16_t* to) {
#ifdef WHITTLE_CONVERTS_F16
  // The instruction would keep a NaN's payload.
  const Floats plain_nan = hn::CopySignToAbs(hn::BitCast(kF32, splat_word(0x7fc00000)), value);
  const Floats plain = hn::IfThenElse(hn::IsNaN(value), plain_nan, value);
  hn::StoreU(hn::DemoteTo(kF16, plain), kF16, reinterpret_cast<hwy::float16_t*>(to));
#else
  const Words magnitude = hn::BitCast(kI32, hn::Abs(value));
  const Words odd = hn::ShiftRight<13>(magnitude) & splat_word(1);
  const Words normal = hn::ShiftRight<13>(magnitude + splat_word(0xfff - (112 << 23)) + odd);
  const Words subnormal = hn::BitCast(kI32, hn::Abs(value) + splat(0.5F)) & splat_word(0x7ff);
  Words code =
      hn::IfThenElse(magnitude < splat_word(113 << 23), subnormal, hn::Min(normal, splat_word(0x7c00)));
  code = hn::IfThenElse(magnitude > splat_word(0x7f800000), splat_word(0x7e00), code);
  code |= hn::ShiftRight<16>(hn::BitCast(kI32, value)) & splat_word(0x8000);
  constexpr hn::Rebind<uint16_t, decltype(kI32)> kCodes;
  hn::StoreU(hn::DemoteTo(kCodes, code), kCodes, to);
#endif
}

}  // namespace
}  // namespace whittle
