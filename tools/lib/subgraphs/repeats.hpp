// Finds patterns that repeat in a graph, such as residual blocks and transformer layers.
//
// Nodes that look alike, with the two before them, are anchors. What lies between an anchor and an earlier
// one is a candidate, and is matched backward from every other anchor. The candidate that saves most nodes
// wins, and the search goes on in what is left. What two anchors only end with comes last. A large winner is
// searched again within itself.
#pragma once

#include "subgraphs/view.hpp"

namespace tools::subgraphs {

struct Repeat {
  std::vector<Nodes> occurrences;  // the first is matched exactly
  size_t count = 0;                // more than those, if it lies inside another repeat
};

std::vector<Repeat> find_repeats(const View& view);

}  // namespace tools::subgraphs
