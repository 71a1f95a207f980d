// Finds patterns that repeat in a graph, such as residual blocks and transformer layers.
//
// Nodes that look alike, together with their two predecessors, are anchors. The nodes between an anchor and
// an earlier one form a candidate, which is matched backward from every other anchor. The candidate that
// saves the most nodes wins, and the search continues in the remaining nodes. Candidates that are only a
// common ending of two anchors come last. A large winner is searched again for repeats inside itself.
#pragma once

#include "subgraphs/view.hpp"

namespace tools::subgraphs {

struct Repeat {
  std::vector<Nodes> occurrences;  // the first is matched exactly
  size_t count = 0;                // may exceed occurrences.size(), if it lies inside another repeat
};

std::vector<Repeat> find_repeats(const View& view);

}  // namespace tools::subgraphs
