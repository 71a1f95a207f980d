// Turns a piece of a model into a small, runnable test case.
//
// A large piece is shrunk by halving dimension sizes wherever they appear: first sizes that no weight has,
// such as an image's, then the others. A change is kept only if the full build still runs the piece. Large
// float weights keep their shape and are tiled in the graph from a few seeded numbers.
#pragma once

#include "compare/compare.hpp"
#include "subgraphs/view.hpp"

namespace tools::subgraphs {

struct MadeCase {
  std::string model;
  std::vector<Values> inputs;  // for each data set
  std::vector<Values> outputs;
  Tolerance tolerance{};
};

// Throws Error if it does not run on seeded values, or cannot be made small.
MadeCase make_case(const Piece& piece, const Package& full, bool keep_weights);

}  // namespace tools::subgraphs
