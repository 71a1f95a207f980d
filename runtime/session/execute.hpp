// The executor: runs a compiled graph's nodes in order, and releases each tensor after its last use.
#pragma once

#include "ops/framework/call.hpp"

namespace whittle {

// For a body of control flow, `owner` is the call of its node, whose inputs include the values that it
// captures. A body leaves `inputs` absent, so that its nodes may overwrite them.
Status execute(const Graph& graph, Run& run, const Call* owner, Span<Tensor> inputs, Span<Tensor> outputs);

}  // namespace whittle
