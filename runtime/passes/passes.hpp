// Graph rewrites. Each is optional, and a package keeps one only if it changed a collected model.
#pragma once

#include "ops/framework/loader.hpp"

namespace whittle {

// The graph must already be lowered.
Status run_passes(Loader& loader, Graph& graph);

}  // namespace whittle
