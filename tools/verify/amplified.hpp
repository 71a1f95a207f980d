// The last nodes of a model can turn a rounding error into a large one: ArgMax between two near ties, Softmax
// after int8 logits, or a sum that leaves one small number. No tolerance on the output tells that from a
// fault.
//
// So the model is cut before those nodes. If our values at the cut agree with the peer's, and the peer, fed
// with them, goes on to our output, then rounding explains the difference.
#pragma once

#include "verify/inspector.hpp"

namespace tools {

// `ours` are the outputs that differ. Returns the values at the cut, or none if rounding is not shown to be
// the cause.
std::vector<std::string> explain_by_rounding(const Inspector& inspector, const Values& ours);

}  // namespace tools
