// An output that went through a quantizer, a narrow float or a near tie has a wide tolerance, which can hide
// a fault in an earlier node. So each node that computes in f32 or f64 is also compared on its own, with the
// peer's node fed our values.
#pragma once

#include "verify/check.hpp"
#include "verify/inspector.hpp"

namespace tools {

// Adds to the check the first difference among the nodes that lead to these outputs, or a remark if the model
// does not run when it is taken apart.
void compare_node_by_node(const Inspector& inspector, const std::vector<std::string>& outputs, Check& check);

}  // namespace tools
