// cc-verify --loads and --expected: a package on its own, with no full build.
#pragma once

#include "runner/workloads.hpp"
#include "verify/check.hpp"

namespace tools {

// Loading resolves every node, so a model that loads has all that it needs.
Checks verify_loading(const Package& package, const std::vector<Workload>& workloads);

// `expected` has one .npy or .npz file for each run, in order. Only the outputs in that file are compared.
// The default tolerance depends on each output's range and origin.
Checks verify_expected(const Package& package, const std::vector<Workload>& workloads,
                       const std::vector<std::filesystem::path>& expected, std::optional<int> threads,
                       const std::optional<Tolerance>& tolerance);

}  // namespace tools
