// What passes share: matching, and the edits that they make.
//
// A pass is called for each node in order and matches backwards from it. It never removes a node: it
// redirects the uses of a result, and whatever nothing uses any more is dropped when the pass is done.
#pragma once

#include "ops/framework/loader.hpp"

namespace whittle {

class Rewriter {
 public:
  Rewriter(Loader& owner, Graph& edited) : loader(owner), graph(edited), region(owner.model.region) {}

  // False if the operator was left out of this package, and the pass should leave the node alone.
  static bool can_emit(const char* op, Domain domain = Domain::onnx);
  // A new node with one output. Set its attributes, then add() it.
  Node& make(const char* op, Span<Value* const> inputs, const Node& origin) const {
    return *graph.make_node(op, inputs, origin);
  }
  // Returns the node's result.
  Value* add(Node& node);
  // Makes `value` the result of `node` for all its users, and retires the node. Returns true, as a pass does
  // that changed something.
  static bool replace(Node& node, Value* value);
  // Deducts reading or writing this many bytes of constants from the load's budget. If this returns false,
  // the pass should leave the node alone.
  bool afford(size_t bytes) const { return loader.budget.afford(static_cast<int64_t>(bytes)); }
  // An uninitialized constant, or null if memory ran out.
  Value* make_constant(const Shape& shape, DType type = DType::f32);
  // Keeps the first error, which fails the load. Returns true if `status` is success.
  bool check(Status status);
  Status status() const { return status_; }

  Loader& loader;
  Graph& graph;
  Region& region;

 private:
  Status status_;
};

// Whether the node works on f32 and can still be changed. A node that constant folding tried and gave up on
// cannot, because it is already prepared.
bool is_open(const Node& node);
// Whether the node is open and its operator is `op`.
bool is_open(const Node& node, const char* op);
// Whether the node is an open `op` with no attributes, such as the `broadcast` of old opsets.
bool is_plain(const Node& node, const char* op);
// Whether every attribute has been read, so that dropping the node cannot hide an unknown attribute.
bool fully_read(const Node& node);

// The axes of a reduction with keepdims, if they are known at load. Otherwise empty.
Ints reduced_axes(const Node& node);

// The matchers below accept and return null for "no match", so that calls can be nested.

// The node that makes `value`, if it is_plain() `op`.
Node* plain_producer(const Value* value, const char* op);
// The node that makes `value`, if that node is an open `op` and `value` has only one use.
Node* sole_producer(const Value* value, const char* op);
// The x of `op(x, c)`, or of `op(c, x)` for Add and Mul, where c is a constant of rank 0.
Value* without_scalar(const Value* value, const char* op, float& scalar);
// Like without_scalar(), where c must equal `expected` to six digits, or as closely as an f16 can if
// the file has it in that type, or exactly for Pow.
Value* without_constant(const Value* value, const char* op, float expected);
// The operand of a binary node that is not `known`.
Value* other_operand(const Node* node, const Value* known);

// The columns of a MatMul's constant matrix, or of compact weights. -1 for any other node.
int64_t weight_columns(const Node& node);
// Whether the node is an f32 Conv, or a product with such weights.
bool takes_activation(const Node& node);
// Such a node that makes `value` for one user and has no clamp or activation yet.
Node* fusable_producer(const Value* value);

}  // namespace whittle
