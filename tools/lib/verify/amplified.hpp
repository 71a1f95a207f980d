// Some nodes turn a rounding error into a large one: a quantizer near one of its steps, ArgMax between two
// near ties, Softmax, or a sum that leaves one small number. No tolerance on the output tells that from a
// fault.
//
// So the model is cut at those nodes, and each part is compared on its own, with the peer's part fed from
// ours. If all parts agree, rounding explains the difference.
#pragma once

#include "verify/inspector.hpp"

namespace tools {

struct Explanation {
  bool tried = false;  // the parts between the quantizers could be run
  Cut cut{};           // empty unless rounding is shown to be the cause
};

// `ours` are the outputs that differ.
Explanation explain_by_rounding(const Inspector& inspector, const Values& ours);

}  // namespace tools
