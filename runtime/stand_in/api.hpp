// All the functions that slots.inc names. They are inline and compiled as one file, which makes them
// smallest.
#pragma once

#include "stand_in/binding.hpp"
#include "stand_in/types.hpp"

namespace ort {

// The release of onnxruntime whose behaviour Whittle is tested against.
inline const char* GetVersionString() { return WHITTLE_ONNXRUNTIME_VERSION; }
inline const char* GetBuildInfoString() { return whittle_package_id(); }

}  // namespace ort
