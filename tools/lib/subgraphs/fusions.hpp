// Finds groups of nodes that the runtime's passes may fuse.
#pragma once

#include "subgraphs/view.hpp"

namespace tools::subgraphs {

struct Fusable {
  Nodes nodes;
  std::vector<std::string> passes;  // it is a fused group if one of these changes it
};

std::vector<Fusable> find_fusable(const View& view);

// The passes that change a model when the instrumented runtime loads it.
std::set<std::string> passes_that_change(const std::string& model);

}  // namespace tools::subgraphs
