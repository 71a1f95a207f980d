// Reading attributes as onnxruntime does, where it accepts more than the standard.
#pragma once

#include "ops/framework/setup.hpp"

namespace whittle {

// For the flags that onnxruntime takes as set only if they are exactly 1. The standard allows only 0 and 1.
inline bool is_one(const Setup& op, const char* name, bool otherwise = false) {
  return op.node().get_int(name, otherwise ? 1 : 0) == 1;
}

// An attribute that an expanding operator may set on a reduction, which then skips the axes that its input
// lacks.
inline constexpr char kSkipAbsentAxes[] = "skip_absent_axes";

// As resolve_axes(), but an axis may be listed more than once.
inline Status resolve_axes_with_repeats(Ints axes, int rank, uint32_t& mask, bool skip_absent = false) {
  mask = 0;
  for (const int64_t given : axes) {
    if (skip_absent && (given < -rank || given >= rank)) continue;
    int axis = 0;
    TRY(resolve_axis(given, rank, axis));
    mask |= 1U << axis;
  }
  return {};
}

// For the operators that onnxruntime runs whatever other attributes they carry.
inline void ignore_unknown_attributes(const Setup& op) {
  for (Attribute& attribute : op.node().attributes) attribute.read = true;
}

}  // namespace whittle
