#include "session/plan.hpp"

#include "graph/model.hpp"

namespace whittle {

Status plan_slots(Graph& graph) {
  Region scratch(graph.model->heap);
  List<uint32_t> free_slots;
  List<uint32_t> uses_left;
  const auto assign = [&](Value& value) {
    if (free_slots.empty() && !scratch.heap().load_failed()) {
      free_slots.push(scratch, graph.slot_count++);
      uses_left.push(scratch, 0);
    }
    if (scratch.heap().load_failed()) return;
    value.slot = free_slots.back();
    free_slots.truncate(free_slots.size() - 1);
    uses_left[value.slot] = value.uses;
  };
  for (const Port& port : graph.inputs) assign(*port.value);
  for (Value* capture : graph.captures) assign(*capture);

  for (Node* node : graph.nodes) {
    const auto release = [&](uint32_t slot) {
      free_slots.push(scratch, node->releases.push(graph.model->region, slot));
    };
    for (Value* output : node->outputs) assign(*output);
    TRY(scratch.check());
    for (const Value* input : node->inputs) {
      if (input != nullptr && input->constant == nullptr && --uses_left[input->slot] == 0)
        release(input->slot);
    }
    for (const Value* output : node->outputs) {
      if (output->uses == 0) release(output->slot);
    }
  }
  return scratch.check();
}

}  // namespace whittle
