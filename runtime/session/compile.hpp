#pragma once

#include "ops/framework/loader.hpp"

namespace whittle {

// Takes a graph as it was read, with typed inputs, to one that can run. This is a Loader::Compile.
Status compile_graph(Loader& loader, Graph& graph);

}  // namespace whittle
