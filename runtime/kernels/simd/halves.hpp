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

WHITTLE_INLINE Floats load_f16(const uint16_t* from) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64
  constexpr hn::Rebind<hwy::float16_t, decltype(kF32)> kHalves;
  return hn::PromoteTo(kF32, hn::LoadU(kHalves, reinterpret_cast<const hwy::float16_t*>(from)));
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
}

}  // namespace
}  // namespace whittle
