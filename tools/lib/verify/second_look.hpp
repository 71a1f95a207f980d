// What is tried before a model whose outputs showed nothing is called inconclusive: other generated inputs,
// and then the values inside it.
#pragma once

#include <functional>

#include "verify/check.hpp"
#include "verify/inspector.hpp"

namespace tools {

using Verifier = std::function<Checks(const std::vector<Workload>&)>;

// Calls `verify` on the workloads, and again on what stands in for the blind ones. `complete` is a runtime
// that runs any part of a model, such as the full build.
Checks verify_with_second_look(const std::vector<Workload>& workloads, const Verifier& verify,
                               const Setup& package, const Setup& complete);

}  // namespace tools
