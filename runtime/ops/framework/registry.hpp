// The table of operators. Every package knows them all, with their signatures, so that a refusal can tell
// "left out" from "not implemented" and follow types past an operator that is missing.
#pragma once

#include <cc/gates.hpp>

#include "graph/graph.hpp"

namespace whittle {

class Setup;
// Lowers the node or, if it is lowered already, prepares it.
using Step = Status(Setup& op);

struct Operator {
  const char* signature = "";
  int16_t index = -1;
  uint8_t first_opset = 0;
  uint8_t traits = 0;

  bool exists() const { return index >= 0; }
  // The entry's function is null if the operator was left out. The gate is passed only by calling the entry's
  // find().
  cc::Entry<Step> entry() const;
};

[[gnu::pure]] Operator find_operator(Domain domain, const char* name);

}  // namespace whittle
