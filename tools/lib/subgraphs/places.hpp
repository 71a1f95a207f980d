// Made-up indices for the operators whose indices are coordinates, which random numbers would not be.
#pragma once

#include "subgraphs/graph.hpp"

namespace tools::subgraphs {

// Indices of this type and shape for GatherND, MaxUnpool or a scatter, whose first input has the shape
// `data`. No place comes twice if there are enough, so the order of writing does not matter.
Tensor made_up_places(const Operation& node, whittle_type type, const Shape& shape, const Shape& data);

}  // namespace tools::subgraphs
