#pragma once

#include "compare/compare.hpp"
#include "subgraphs/view.hpp"

namespace tools::subgraphs {

// Other runtimes sum in another order, and a sum near a step of quantization may land on its other side.
Tolerance tolerance_for(const Piece& piece, const Values& outputs);

}  // namespace tools::subgraphs
