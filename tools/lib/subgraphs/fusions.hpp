// Finds groups of nodes that the runtime's passes may fuse.
#pragma once

#include "subgraphs/view.hpp"

namespace tools::subgraphs {

struct Fusable {
  Nodes nodes;
  std::vector<std::string> passes;  // the nodes count as a fused group if one of these passes changes them
};

std::vector<Fusable> find_fusable(const View& view);

// The passes that change a model when the instrumented runtime loads it.
std::set<std::string> passes_that_change(const std::string& model);

}  // namespace tools::subgraphs
