// A bool input often chooses between the branches of an If, and one set of generated inputs runs only one of
// them.
#pragma once

#include "runner/workloads.hpp"
#include "verify/inspector.hpp"

namespace tools {

// Adds a workload for each single bool of each model that has an If and generated inputs, with that bool
// inverted. Generated shapes may not suit the other branch, so one that `complete` cannot run is left out.
void add_other_branches(std::vector<Workload>& workloads, const Setup& complete,
                        const std::filesystem::path& folder);

// Whether the model has an If, in a body or a function too.
bool has_branches(const Model& model);

}  // namespace tools
