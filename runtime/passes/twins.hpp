// What the rules of the channels_last pass share.
//
// A value's `note.twin` is the same tensor, channels last. Its `note.rank` is its rank, or minus a bound on
// its rank, or 0 if nothing is known. With only a bound, the twin has axes of size 1 in front to reach that
// bound, and is good only for broadcasting.
#pragma once

#include "passes/rewriter.hpp"

namespace whittle {

// Null unless the value has a twin of its own rank.
inline Value* twin_of(const Value* value) {
  return value != nullptr && value->note.rank > 0 ? value->note.twin : nullptr;
}
// Whether the value is made from its twin, so that reading the twin instead may save a Transpose.
bool comes_from_twin(const Value* value);

Value* transposed(Rewriter& rewriter, Value* value, const Shape& permutation, const Node& origin);
// Gives a value of this rank a twin, with a Transpose.
void add_twin(Rewriter& rewriter, Value& value, int rank, const Node& origin);
// Replaces `old`, the node's former result, by a Transpose of the channels-last `result`. Returns true.
bool restore(Rewriter& rewriter, const Node& node, Value* old, Value* result, int rank);
// Gives a node whose inputs are now channels last new outputs in that layout. Returns true.
bool convert(Rewriter& rewriter, Node& node, int rank);

// The constant weights' shape of a convolution that can be channels last, or null.
const Shape* convolution_weights(const Node& node);
// Empty unless the node is a Transpose whose `perm` is given and valid, with no negative axis.
Shape permutation_of(const Node& node);
// Whether the node is a reduction without keepdims.
bool drops_axes(const Node& node);
// Before opset 7, operands were not broadcast from the last axis.
bool is_broadcasting(const Node& node);

// Shapes belong to a run, but a run fails unless each convolution's input has the rank of its weights, and
// each Transpose's that of its `perm`. In a graph with convolutions, this notes what follows for the values
// that lead to one, or to a Transpose that puts the channels last. So a value that has a rank before its node
// is visited is also one that is wanted channels last.
void note_ranks_of_sources(const Graph& graph);
// Notes what the ranks of a node's inputs say about its results.
void note_ranks_of_results(const Node& node);

// The rules for the operators that read or change an image's shape. Each returns whether it applied.
bool merge_transpose(Rewriter& rewriter, Node& node);
bool convert_shape(Rewriter& rewriter, Node& node);
bool convert_squeeze(Rewriter& rewriter, Node& node);
bool convert_group_norm(Rewriter& rewriter, Node& node);
bool convert_regrouping(Rewriter& rewriter, Node& node);

}  // namespace whittle
