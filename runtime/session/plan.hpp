#pragma once

#include "graph/graph.hpp"

namespace whittle {

// Gives each value a slot, which is an index into a run's array of tensors, and lists the slots to release
// after each node. A tensor's memory then goes back to the arena after its last use.
Status plan_slots(Graph& graph);

// Marks the values whose data becomes an output of the main graph, so that it is made where the caller gets
// it.
void plan_outputs(const Graph& graph);

}  // namespace whittle
