#include "session/plan.hpp"

#include "graph/features.hpp"

namespace whittle {
namespace {

// Follows the marked values back through the nodes that only pass data on.
void trace_outputs(const Graph& graph) {
  for (size_t at = graph.nodes.size(); at-- > 0;) {
    const Node& node = *graph.nodes[at];
    const auto trace = [](const Value& result, Value& source, bool made_once) {
      source.escapes |= result.escapes;
      if (made_once && source.port < 0) source.port = result.port;
    };
    if (node.has(kAliases)) trace(*node.outputs[0], *node.inputs[0], true);
    for (const Attribute& attribute : node.attributes) {
      if (!kSubgraphs || attribute.kind != Attribute::Kind::graph) continue;
      // A node's outputs stand for the last of its body's. If a Loop leaves some out, the wrong values are
      // kept out of the arena, which does no harm.
      const Graph& body = *static_cast<Graph*>(attribute.data);
      for (size_t back = min(node.outputs.size(), body.outputs.size()); back > 0; --back)
        trace(**(node.outputs.end() - back), *(body.outputs.end() - back)->value, node.is("If"));
      trace_outputs(body);
    }
  }
}

}  // namespace

void plan_outputs(const Graph& graph) {
  int32_t index = 0;
  for (const Port& port : graph.outputs) {
    port.value->escapes = true;
    port.value->port = index++;
  }
  trace_outputs(graph);
}

Status plan_slots(Graph& graph) {
  Region scratch(graph.model->heap);
  List<uint32_t> free_slots;
  const auto assign = [&](Value& value) {
    value.uses_left = value.uses;
    if (free_slots.empty()) {
      value.slot = graph.slot_count++;
    } else {
      value.slot = free_slots.back();
      free_slots.truncate(free_slots.size() - 1);
    }
  };
  for (const Port& port : graph.inputs) assign(*port.value);
  if (kSubgraphs) {
    for (Value* capture : graph.captures) assign(*capture);
  }

  for (Node* node : graph.nodes) {
    TRY(scratch.check());
    const auto release = [&](const Value& value) {
      free_slots.push(scratch, node->releases.push(graph.model->region, value.slot));
    };
    for (Value* output : node->outputs) assign(*output);
    for (Value* input : node->inputs) {
      if (input != nullptr && input->constant == nullptr && --input->uses_left == 0) release(*input);
    }
    for (const Value* output : node->outputs) {
      if (output->uses == 0) release(*output);
    }
  }
  return scratch.check();
}

}  // namespace whittle
