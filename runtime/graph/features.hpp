// Gates for parts of the file format and the API that many models do without. A gate for code that was always
// kept also goes into WHITTLE_NEEDS_OF_ALL in cmake/Operators.cmake, and into the tools' stats/migration.cpp
// for the sake of stats that were recorded without it.
#pragma once

#include <cc/gates.h>

#include "graph/model.hpp"

#include CC_DOMAIN(features)

namespace whittle {

// Without one of these gates no graph that needs it can run, so the code for it can be left out.
inline constexpr bool kFunctions = CC_KEPT(features, "functions");
inline constexpr bool kHalfFloats = CC_KEPT(features, "half_floats");
inline constexpr bool kMaps = CC_KEPT(features, "maps");
inline constexpr bool kNarrowTypes = CC_KEPT(features, "narrow_types");
inline constexpr bool kOverrides = CC_KEPT(features, "overridable_initializers");
inline constexpr bool kSequences = CC_KEPT(features, "sequences");
inline constexpr bool kStrings = CC_KEPT(features, "strings");
inline constexpr bool kSubgraphs = CC_KEPT(features, "subgraphs");
inline constexpr bool kVariableWeights = CC_KEPT(features, "variable_weights");

// Asks for the features that a value of this type needs, as WHITTLE_FEATURE does. False if this build cannot
// hold its elements.
bool supports(Model& model, Type type, const char* where);

}  // namespace whittle

// True if the feature is in this build. If not, the load will fail and name it, with `where`.
#define WHITTLE_FEATURE(model, name, where) \
  (CC_OPTIONAL(features, name) || ((model).lack(name, where), false))
