#include "passes/rewriter.hpp"

#include "ops/framework/registry.hpp"

namespace whittle {

bool Rewriter::can_emit(const char* op, Domain domain) {
  return find_operator(domain, op).entry().function != nullptr;
}

Value* Rewriter::add(Node& node) {
  // This passes the operator's gate. The node may be dropped before it is prepared, but a package must still
  // keep the operator for this pass to make the node.
  static_cast<void>(find_operator(node.domain, node.op).entry().find());
  check(node.blame(loader.lower(graph, node)));
  return current(node.outputs[0]);
}

bool Rewriter::replace(Node& node, Value* value) {
  redirect(*node.outputs[0], value);
  node.retire();
  return true;
}

Value* Rewriter::make_constant(const Shape& shape, DType type) {
  Tensor tensor;
  return check(region.check()) && check(tensor.allocate(graph.model->memory(), type, shape))
             ? graph.add_constant(tensor)
             : nullptr;
}

bool Rewriter::check(Status status) {
  const bool ok = status.ok();
  if (status_.ok()) {
    status_ = status;
  } else {
    status.discard();
  }
  return ok;
}

bool is_open(const Node& node, const char* op) { return node.is(op) && is_open(node); }

bool is_open(const Node& node) {
  return !node.refused && node.kernel.run == nullptr && node.input(0) != nullptr &&
         node.input(0)->type == Type{.element = DType::f32};
}

bool is_plain(const Node& node, const char* op) { return is_open(node, op) && node.attributes.empty(); }

bool fully_read(const Node& node) {
  bool read = true;
  for (const Attribute& attribute : node.attributes) read &= attribute.read;
  return read;
}

Ints reduced_axes(const Node& node) {
  const Ints axes = node.input(1) == nullptr      ? node.get_ints("axes")
                    : node.constant(1) != nullptr ? node.constant(1)->ints()
                                                  : Ints();
  static_cast<void>(node.get_int("noop_with_empty_axes", 0));
  return node.get_int("keepdims", 1) == 1 && fully_read(node) ? axes : Ints();
}

Node* plain_producer(const Value* value, const char* op) {
  return value != nullptr && value->producer != nullptr && is_plain(*value->producer, op) ? value->producer
                                                                                          : nullptr;
}

Node* sole_producer(const Value* value, const char* op) {
  const bool matches =
      value != nullptr && value->uses == 1 && value->producer != nullptr && is_open(*value->producer, op);
  return matches ? value->producer : nullptr;
}

Value* without_scalar(const Value* value, const char* op, float& scalar) {
  const Node* node = plain_producer(value, op);
  if (node == nullptr) return nullptr;
  for (size_t side = same(op, "Add") || same(op, "Mul") ? 0 : 1; side < 2; ++side) {
    const Shape* shape = node->constant_shape(side);
    if (shape != nullptr && shape->rank() == 0 && node->constant_float(side, scalar))
      return node->inputs[1 - side];
  }
  return nullptr;
}

Value* without_constant(const Value* value, const char* op, float expected) {
  float scalar = 0;
  Value* rest = without_scalar(value, op, scalar);
  if (rest == nullptr) return nullptr;
  // An exponent must match exactly, because a negative number to a power that is only nearly whole is NaN.
  const bool is_coarse = other_operand(value->producer, rest)->from_f16;
  const float tolerance = same(op, "Pow") ? 0 : (is_coarse ? 0x1.8p-12F : 1e-6F) * expected;
  return __builtin_fabsf(scalar - expected) <= tolerance ? rest : nullptr;
}

Value* other_operand(const Node* node, const Value* known) {
  if (node == nullptr || known == nullptr) return nullptr;
  return node->input(0) == known ? node->input(1) : node->input(1) == known ? node->input(0) : nullptr;
}

int64_t weight_columns(const Node& node) {
  const Shape* right = node.constant_shape(1);
  if (!node.is("MatMul") || right == nullptr || right->rank() != 2)
    return node.fusion.compact_columns != 0 ? node.fusion.compact_columns : -1;
  return right->back(node.fusion.transposed_right ? 1 : 0);
}

bool takes_activation(const Node& node) {
  return is_open(node) && (node.is("Conv") || weight_columns(node) >= 0);
}

Node* fusable_producer(const Value* value) {
  Node* node = value != nullptr && value->uses == 1 ? value->producer : nullptr;
  if (node == nullptr || !takes_activation(*node)) return nullptr;
  const Fusion& fusion = node->fusion;
  return fusion.activation == nullptr && fusion.low == -kInfinity && fusion.high == kInfinity ? node
                                                                                              : nullptr;
}

}  // namespace whittle
