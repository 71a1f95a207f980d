// No two runtimes draw the same random numbers. But if ours are given to both as inputs, all that the model
// computes from them can be compared.
#pragma once

#include "runner/workloads.hpp"
#include "verify/inspector.hpp"

namespace tools {

struct FixedDraws {
  // Its outputs are the random ones that are more than a draw, and what the drawing nodes were given.
  Workload workload;
  std::vector<std::string> outputs;
};

// Writes its files into `folder`. Returns nothing if there is nothing to compare. Throws Error.
std::optional<FixedDraws> fix_draws(const Inspector& inspector, const fs::path& file, const Model& model,
                                    const fs::path& folder);

}  // namespace tools
