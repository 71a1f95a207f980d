#include "graph/graph.hpp"

#include "graph/features.hpp"

namespace whittle {

Status Value::fetch() {
  if (!CC_KEPT(features, "tensors") || stored == nullptr) return {};
  TRY(constant->allocate({stored->heap}, constant->type(), constant->shape()));
  TRY(stored->file->read(stored->offset, constant->data(), stored->size));
  constant->unpack();
  stored = nullptr;
  return {};
}

Value* current(Value* value) {
  for (; value != nullptr && value->replacement != nullptr; value = value->replacement) {
    // Path halving keeps a long chain of replacements from being walked again for each of its links.
    if (value->replacement->replacement != nullptr) value->replacement = value->replacement->replacement;
  }
  return value;
}

void Value::free_if_unused() const {
  if (constant != nullptr && uses == 0) constant->reset();
}

void redirect(Value& from, Value* to) {
  from.replacement = current(to);
  from.replacement->uses += from.uses;
  from.uses = 0;
}

Value* Graph::add_value(Type type) const {
  auto* value = model->region.make<Value>();
  value->type = type;
  return value;
}

Value* Graph::add_constant(const Tensor& tensor) {
  Value* value = add_value();
  set_constant(*value, tensor);
  return value;
}

void Graph::set_constant(Value& value, const Tensor& tensor) {
  if (!value.type.known()) value.type = {.element = tensor.type(), .sequence = tensor.is_sequence()};
  value.producer = nullptr;
  value.constant = model->keep(tensor);
  constants.push(model->region, &value);
}

Node* Graph::make_node(const char* op, Span<Value* const> node_inputs, const Node& origin,
                       size_t output_count) const {
  Region& region = model->region;
  auto* node = region.make<Node>();
  node->op = op;
  node->name = origin.label();
  for (Value* input : node_inputs) node->set_input(region, node->inputs.size(), input);
  while (node->outputs.size() < output_count) node->outputs.push(region, add_value())->producer = node;
  return node;
}

// A depth-first search with an explicit stack, so that a long chain cannot overflow the thread's stack. Nodes
// that are already sorted keep their order.
Status Graph::sort() {
  enum : uint8_t { kNew, kOpen, kPlaced };
  struct Frame {
    Node* node;
    size_t next_input;
  };
  Region scratch(model->heap);
  List<Frame> stack;
  List<Node*> sorted;
  const auto open = [&](Node* node) {
    node->visit = kOpen;
    stack.push(scratch, {node, 0});
  };
  for (Node* node : nodes) node->visit = kNew;
  for (Node* root : nodes) {
    if (root->visit == kNew) open(root);
    while (!stack.empty()) {
      TRY(scratch.check());
      Node* node = stack.back().node;
      if (stack.back().next_input == node->inputs.size()) {
        node->visit = kPlaced;
        sorted.push(model->region, node);
        stack.truncate(stack.size() - 1);
        continue;
      }
      const Value* input = current(node->inputs[stack.back().next_input++]);
      Node* producer = input != nullptr ? input->producer : nullptr;
      if (producer == nullptr) continue;
      REQUIRE(producer->visit != kOpen, "the graph has a cycle through node '%s'", producer->label());
      if (producer->visit == kNew) open(producer);
    }
  }
  TRY(scratch.check());
  nodes = sorted;
  return {};
}

void Graph::link() {
  const auto forget = [](Value*& value) {
    value = current(value);
    if (value != nullptr) value->uses = 0;
  };
  for (Value* constant : constants) constant->uses = 0;
  for (Port& port : outputs) forget(port.value);
  for (Node* node : nodes) {
    for (Value*& input : node->inputs) forget(input);
    for (Value* output : node->outputs) {
      if (output != nullptr) output->uses = 0;
    }
  }

  for (const Port& port : outputs) ++port.value->uses;
  size_t first_live = nodes.size();
  for (size_t index = nodes.size(); index-- > 0;) {
    Node* node = nodes[index];
    bool live = false;
    for (const Value* output : node->outputs)
      live |= output != nullptr && output->producer == node && output->uses > 0;
    if (!live) continue;
    for (Value* input : node->inputs) {
      if (input != nullptr) ++input->uses;
    }
    nodes[--first_live] = node;
  }
  const size_t live_count = nodes.size() - first_live;
  for (size_t index = 0; index < live_count; ++index) nodes[index] = nodes[first_live + index];
  nodes.truncate(live_count);

  for (const Value* constant : constants) constant->free_if_unused();
}

// Subtracts each use from its value's count, checks that all counts are then 0, and adds the uses back.
bool Graph::counts_are_right() const {
  const auto for_each_use = [&](FunctionRef<void(Value&)> visit) {
    for (const Port& port : outputs) visit(*current(port.value));
    for (const Node* node : nodes) {
      for (Value* input : node->inputs) {
        if (input != nullptr) visit(*current(input));
      }
    }
  };
  bool right = true;
  for_each_use([](Value& value) { --value.uses; });
  for_each_use([&](Value& value) { right &= value.uses == 0; });
  for (const Value* constant : constants) right &= constant->uses == 0;
  for (const Node* node : nodes) {
    for (const Value* output : node->outputs) right &= output == nullptr || output->uses == 0;
  }
  for_each_use([](Value& value) { ++value.uses; });
  return right;
}

}  // namespace whittle
