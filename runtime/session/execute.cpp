#include "session/execute.hpp"

#include "base/tensor_array.hpp"
#include "graph/features.hpp"
#include "session/run_record.hpp"

namespace whittle {

Status execute(const Graph& graph, Run& run, const Call* owner, Span<Tensor> inputs, Span<Tensor> outputs) {
  const bool is_body = kSubgraphs && owner != nullptr;
  TensorArray frame;
  TRY(frame.allocate(run.memory, graph.slot_count));
  Tensor* slots = frame.items().begin();
  for (size_t index = 0; index < inputs.size(); ++index) {
    slots[graph.inputs[index].value->slot] = inputs[index];
    if (is_body) inputs[index].reset();
  }
  if (is_body) {
    owner->pass_captures(graph, slots);
  } else {
    run.main_slots = frame.items();
  }
  // Each node checks for a stop as well, but the body of a loop may have no nodes.
  TRY(run.workers.check());

  for (const Node* node : graph.nodes) {
    [[maybe_unused]] const NodeTimer timer(*node);
    TRY(run_node(*node, run, slots));
    for (const uint32_t slot : node->releases) slots[slot].reset();
  }
  for (size_t index = 0; index < outputs.size(); ++index)
    outputs[index] = value_in(slots, *graph.outputs[index].value);
  return {};
}

}  // namespace whittle
