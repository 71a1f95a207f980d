#include "graph/graph.hpp"

#include "graph/features.hpp"

namespace whittle {

Status Value::fetch() {
  if (!CC_KEPT(features, "tensors") || stored == nullptr) return {};
  TRY(constant->allocate({stored->heap}, constant->type(), constant->shape()));
  TRY(stored->file->read(stored->offset, constant->data(), stored->size));
  if (kNarrowTypes) constant->unpack();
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

Node& Graph::make_node() const { return *model->region.make<Node>(); }

Node* Graph::make_node(const char* op, Span<Value* const> node_inputs, const Node& origin,
                       size_t output_count) const {
  Region& region = model->region;
  Node* node = &make_node();
  node->op = op;
  node->name = origin.label();
  for (Value* input : node_inputs) node->set_input(region, node->inputs.size(), input);
  while (node->outputs.size() < output_count) node->outputs.push(region, add_value())->producer = node;
  return node;
}

// A depth-first search that keeps its path in the nodes, so that a long chain cannot overflow the thread's
// stack. Nodes that are already sorted keep their order.
Status Graph::sort() {
  const List<Node*> unsorted = nodes;
  nodes = {};
  for (Node* node : unsorted) node->visit = {};
  for (Node* node : unsorted) {
    while (node != nullptr && !node->visit.placed) {
      Node::Visit& visit = node->visit;
      visit.begun = true;
      if (visit.next_input == node->inputs.size()) {
        visit.placed = true;
        nodes.push(model->region, node);
        node = visit.came_from;
        continue;
      }
      const Value* input = current(node->inputs[visit.next_input++]);
      Node* producer = input != nullptr ? input->producer : nullptr;
      if (producer == nullptr || producer->visit.placed) continue;
      REQUIRE(!producer->visit.begun, "the graph has a cycle through node '%s'", producer->label());
      producer->visit.came_from = node;
      node = producer;
    }
  }
  return model->region.check();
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
