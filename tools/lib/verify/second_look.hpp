// A check is blind if the model's outputs show nothing of its computation (see sight.hpp). Before it is
// called inconclusive, other generated inputs are tried, and then the model's inner values.
#pragma once

#include <functional>

#include "verify/check.hpp"
#include "verify/inspector.hpp"

namespace tools {

using Verifier = std::function<Checks(const std::vector<Workload>&)>;

// Calls `verify` on the workloads, and again on a replacement for each blind one. `complete` is a runtime
// that can run any part of a model, such as the full build.
Checks verify_with_second_look(const std::vector<Workload>& workloads, const Verifier& verify,
                               const Setup& package, const Setup& complete);

}  // namespace tools
