// Four f32 lanes, which every supported CPU has. For plain loops that matter to speed, but not enough to be
// compiled for each instruction set.
#pragma once

#include "base/basics.hpp"

namespace whittle {

using Quad = float __attribute__((vector_size(16)));
inline constexpr int kQuadLanes = 4;

WHITTLE_INLINE Quad load_quad(const float* from) {
  Quad quad;
  __builtin_memcpy(&quad, from, sizeof(quad));
  return quad;
}

WHITTLE_INLINE void store_quad(float* to, Quad quad) { __builtin_memcpy(to, &quad, sizeof(quad)); }

}  // namespace whittle
