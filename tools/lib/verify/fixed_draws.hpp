// No two runtimes draw the same random numbers. But if our numbers are given to both as inputs, everything
// that the model computes from them can be compared.
#pragma once

#include "runner/workloads.hpp"
#include "verify/inspector.hpp"

namespace tools {

struct FixedDraws {
  // The rewired model. It outputs the random outputs that are computed from the drawn numbers, and the
  // operands whose values the random nodes read.
  Workload workload;
  std::vector<std::string> outputs;
};

// Writes its files into `folder`. Returns nothing if there is nothing to compare. Throws Error.
std::optional<FixedDraws> fix_draws(const Inspector& inspector, const fs::path& file, const Model& model,
                                    const fs::path& folder);

}  // namespace tools
