// The table of operators. Names and signatures are in every package, so that a refusal can tell "left out"
// from "not implemented" and follow types past an operator that is missing.
#pragma once

#include "graph/graph.hpp"

namespace whittle {

class Setup;
using Prepare = Status(Setup& op);

struct Operator {
  int index = -1;
  int first_opset = 0;
  const char* signature = "";

  bool exists() const { return index >= 0; }
  // Passes the operator's gate. Null if it was left out.
  Prepare* prepare(cc_impl_site*& gate) const;
};

Operator find_operator(Domain domain, const char* name);

}  // namespace whittle
