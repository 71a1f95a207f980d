// Gates for parts of the file format and the API that many models do without.
#pragma once

#include <cc/gates.h>

#include "graph/model.hpp"

#include CC_DOMAIN(features)

namespace whittle {
// Without this gate no model with a map loads, so the code that handles maps can be left out.
inline constexpr bool kMaps = CC_KEPT(features, "maps");
}  // namespace whittle

// True if the feature is in this build. If not, the load will fail and name it, with `where`.
#define WHITTLE_FEATURE(model, name, where) \
  (CC_OPTIONAL(features, name) ||           \
   ((model).refusals.add(::whittle::Code::not_in_package, where, "%s", name), false))
