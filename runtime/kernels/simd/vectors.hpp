// Highway, set up for the one instruction set of this translation unit. Every helper of the families has
// internal linkage, so no function compiled for one set can be linked for another.
#pragma once

#ifdef HWY_WANT_SSSE3
#include "kernels/simd/sse2_for_highway.hpp"
#endif
#include <hwy/highway.h>

#include "kernels/simd/dispatch.hpp"

namespace whittle {
namespace {  // NOLINT(cert-dcl59-cpp, google-build-namespaces): compiled once for each instruction set

namespace hn = hwy::HWY_NAMESPACE;

constexpr Isa kTarget = Isa::WHITTLE_TARGET;
#ifdef WHITTLE_HIGHWAY_TARGET
static_assert(HWY_TARGET == WHITTLE_HIGHWAY_TARGET,
              "the flags do not select the target that the table names");
#endif
static_assert(!HWY_HAVE_SCALABLE, "the kernels keep vectors in arrays, which needs a fixed vector size");

constexpr hn::ScalableTag<float> kF32;
constexpr hn::RebindToSigned<decltype(kF32)> kI32;
constexpr int kLanes = static_cast<int>(hn::MaxLanes(kF32));
using Floats = hn::Vec<decltype(kF32)>;

// g++ -O2 keeps an array of vectors in registers only if the loops over it are unrolled. With sanitizers
// that gains nothing, and takes minutes to compile.
#ifdef WHITTLE_SANITIZED
#define WHITTLE_UNROLL
#else
#define WHITTLE_UNROLL _Pragma("GCC unroll 16")
#endif

WHITTLE_INLINE Floats splat(float value) { return hn::Set(kF32, value); }
WHITTLE_INLINE Floats load(const float* from) { return hn::LoadU(kF32, from); }
WHITTLE_INLINE void store(Floats value, float* to) { hn::StoreU(value, kF32, to); }

// Whether a load or store of some lanes is one instruction, which leaves the other lanes' memory alone.
constexpr bool kHasMasks = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2;
// Whether it also costs no more than one of a whole vector.
constexpr bool kHasFreeMasks = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3;
constexpr int kRegisters = kHasFreeMasks || HWY_ARCH_ARM_A64 ? 32 : 16;

// For the end of a row, where memory past `count` may not be touched. The other lanes read as `rest`.
[[gnu::noinline]] Floats load_some(const float* from, size_t count, float rest = 0) {
  if constexpr (kHasMasks) {
    const auto mask = hn::FirstN(kF32, count);
    return hn::IfThenElse(mask, hn::MaskedLoad(mask, kF32, from), splat(rest));
  }
  float lanes[kLanes];
  store(splat(rest), lanes);
  copy_bytes(lanes, from, count * sizeof(float));
  return load(lanes);
}

[[gnu::noinline]] void store_some(Floats value, float* to, size_t count) {
  if constexpr (kHasMasks) return hn::BlendedStore(value, hn::FirstN(kF32, count), kF32, to);
  float lanes[kLanes];
  store(value, lanes);
  copy_bytes(to, lanes, count * sizeof(float));
}

// The first lanes of a vector, for inner loops. Without kHasFreeMasks it is always the whole vector.
class Part {
 public:
  explicit Part(int64_t count) : mask_(hn::FirstN(kF32, clamp<int64_t>(count, 0, kLanes))) {}

  WHITTLE_INLINE Floats load(const float* from) const {
    if constexpr (kHasFreeMasks) return hn::MaskedLoad(mask_, kF32, from);
    return hn::LoadU(kF32, from);
  }
  WHITTLE_INLINE void store(Floats value, float* to) const {
    if constexpr (kHasFreeMasks) return hn::BlendedStore(value, mask_, kF32, to);
    hn::StoreU(value, kF32, to);
  }

 private:
  hn::Mask<decltype(kF32)> mask_;
};

// These give `value` if it is NaN. On x86 that is what the bare instruction does with its second operand.
WHITTLE_INLINE Floats at_least(Floats value, Floats low) {
  return HWY_ARCH_X86 && kLanes > 1 && HWY_TARGET != HWY_EMU128 ? hn::Max(low, value)
                                                                : hn::IfThenElse(value < low, low, value);
}
WHITTLE_INLINE Floats at_most(Floats value, Floats high) {
  return HWY_ARCH_X86 && kLanes > 1 && HWY_TARGET != HWY_EMU128 ? hn::Min(high, value)
                                                                : hn::IfThenElse(value > high, high, value);
}
WHITTLE_INLINE Floats between(Floats value, Floats low, Floats high) {
  return at_most(at_least(value, low), high);
}

WHITTLE_INLINE float sum_of_lanes(Floats value) { return hn::GetLane(hn::SumOfLanes(kF32, value)); }

// Highway's emulated target starts these reductions from the last finite number, which is the wrong result
// if every lane is infinite.
WHITTLE_INLINE float max_of_lanes(Floats value) {
  if constexpr (HWY_TARGET == HWY_EMU128) {
    if (hn::AllTrue(kF32, value == splat(-kInfinity))) return -kInfinity;
  }
  return hn::GetLane(hn::MaxOfLanes(kF32, value));
}
WHITTLE_INLINE float min_of_lanes(Floats value) { return -max_of_lanes(hn::Neg(value)); }

}  // namespace
}  // namespace whittle
