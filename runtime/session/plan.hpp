#pragma once

#include "graph/graph.hpp"

namespace whittle {

// Gives each value a slot, and each node the slots to release after it, so that a tensor's memory goes back
// to the arena with its last use.
Status plan_slots(Graph& graph);

}  // namespace whittle
