// cc-verify -m: a package against the full build.
#pragma once

#include "runner/workloads.hpp"
#include "verify/check.hpp"

namespace tools {

Checks verify_models(const Subjects& subjects, const Package& reference,
                     const std::vector<Workload>& workloads, std::optional<int> threads,
                     const std::optional<Tolerance>& tolerance);

}  // namespace tools
