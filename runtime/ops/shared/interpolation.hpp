// The weight of a sample at some distance from the point that is interpolated.
#pragma once

#include "base/basics.hpp"

namespace whittle {

inline double linear_weight(double distance) { return max(1 - __builtin_fabs(distance), 0); }

// Keys' cubic convolution, whose slope at a distance of 1 is `a`.
inline double cubic_weight(double distance, double a) {
  const double d = __builtin_fabs(distance);
  if (d <= 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
  return d < 2 ? a * (d - 1) * (d - 2) * (d - 2) : 0;
}

}  // namespace whittle
