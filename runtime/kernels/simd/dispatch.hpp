// Picks the SIMD kernels of an instruction set. A family of kernels is a class template over the instruction
// set, with a header and a source file in this folder. The linker keeps a kernel only if gated code names it,
// so kernels need no gates of their own.
#pragma once

#include "base/basics.hpp"
#include "base/isa.hpp"

namespace whittle {

// Picks the last of the listed sets that is not after `isa`. That is `isa` itself, or the set that it
// extends.
template <template <Isa> class Family, Isa Only, class Pick>
WHITTLE_INLINE auto pick_among(Isa /*isa*/, Pick pick) {
  return pick(Family<Only>{});
}
template <template <Isa> class Family, Isa First, Isa Second, Isa... Rest, class Pick>
WHITTLE_INLINE auto pick_among(Isa isa, Pick pick) {
  if (isa >= Second) return pick_among<Family, Second, Rest...>(isa, pick);
  return pick(Family<First>{});
}

// Calls `pick` with the family for `isa`. Since that is chosen at run time, the picked kernel is linked for
// every whole instruction set that is built in.
template <template <Isa> class Family, class Pick>
auto pick_simd(Isa isa, Pick pick) {
  return pick_among<Family, WHITTLE_WHOLE_ISAS>(isa, pick);
}

}  // namespace whittle

// A pointer to one kernel of a family.
#define WHITTLE_SIMD(isa, Family, kernel) \
  ::whittle::pick_simd<::whittle::Family>(isa, [](auto family) { return &decltype(family)::kernel; })
// The same for a family of integer_families.cpp, which the sets that extend another have too. Name one only
// in an operator's file that cmake/InstructionSets.cmake lists, since other packages are built without those
// sets.
#define WHITTLE_INTEGER_SIMD(isa, Family, kernel)               \
  ::whittle::pick_among<::whittle::Family, WHITTLE_BUILT_ISAS>( \
      isa, [](auto family) { return &decltype(family)::kernel; })
