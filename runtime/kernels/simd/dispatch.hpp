// Picks the SIMD kernels of an instruction set. A family of kernels is a class template over the instruction
// set, with a header and a source file in this folder. The linker keeps a kernel only if gated code names it,
// so kernels need no gates of their own.
#pragma once

#include "base/basics.hpp"
#include "base/isa.hpp"

namespace whittle {

template <template <Isa> class Family, Isa First, Isa... Rest, class Pick>
WHITTLE_INLINE auto pick_among([[maybe_unused]] Isa isa, Pick pick) {
  if constexpr (sizeof...(Rest) != 0) {
    if (isa != First) return pick_among<Family, Rest...>(isa, pick);
  }
  return pick(Family<First>{});
}

// Calls `pick` with the family for `isa`. Since that is chosen at run time, the picked kernel is linked for
// every instruction set that is built in.
template <template <Isa> class Family, class Pick>
auto pick_simd(Isa isa, Pick pick) {
  return pick_among<Family, WHITTLE_BUILT_ISAS>(isa, pick);
}

}  // namespace whittle

// A pointer to one kernel of a family.
#define WHITTLE_SIMD(isa, Family, kernel) \
  ::whittle::pick_simd<::whittle::Family>(isa, [](auto family) { return &decltype(family)::kernel; })
