// An operator's signature gives the number and types of its operands in a few bytes: "INPUTS:OUTPUTS".
// Conv's is "~TT|T:T". Each operand is one letter:
//
//   T U V W   a tensor; operands with the same letter have the same element type
//   S         a sequence of T
//   f d       f32, f64        i l   i32, i64        u   u8        b   bool        s   string
//   I         i32 or i64      A     any tensor
//   M         a map whose values are T
//   X         a tensor, a sequence or an optional; an output has the type of the first such input
//   ?         an output whose type the operator's lowering sets
//
// Operands after `|` may be skipped, and one followed by `*` repeats. With a leading `~`, f16 and bf16
// operands are cast to f32 around the operator, which never sees them.
#pragma once

#include "graph/graph.hpp"

namespace whittle {

// Checks the node's operands and sets the types of its outputs, as far as the inputs' types are known.
Status apply_signature(const char* signature, Node& node);

}  // namespace whittle
