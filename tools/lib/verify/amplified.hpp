// Some nodes turn a rounding error into a large one: a quantizer near a boundary, ArgMax on a near tie,
// Softmax, or a sum that almost cancels. No tolerance on the output can tell that from a real fault.
//
// So the model is cut at those nodes and each part is compared separately, with the peer's part fed our
// values. If all parts agree, rounding explains the difference.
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
