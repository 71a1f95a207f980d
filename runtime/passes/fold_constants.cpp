// Runs a node whose inputs are all constants, once, at load.
#include "ops/framework/call.hpp"
#include "passes/rewriter.hpp"

namespace whittle {

bool fold_constants(Rewriter& rewriter, Node& node) {
  if (node.impure) return false;
  for (const Value* input : node.inputs) {
    if (input != nullptr && input->constant == nullptr) return false;
  }
  Run run{rewriter.graph.model->memory(), rewriter.region, Workers()};
  Tensor slots;
  if (!rewriter.check(node.blame(rewriter.loader.prepare(rewriter.graph, node))) || node.refused ||
      !rewriter.check(
          slots.allocate_sequence(run.memory, DType::u8, static_cast<int64_t>(node.outputs.size())))) {
    return false;
  }
  for (uint32_t index = 0; index < node.outputs.size(); ++index) node.outputs[index]->slot = index;
  if (const Status status = run_node(node, run, slots.data<Tensor>()); !status.ok()) {
    // The node may be in a branch that no run takes.
    status.discard();
    return false;
  }
  for (Value* output : node.outputs) rewriter.graph.set_constant(*output, slots.items()[output->slot]);
  for (Value* input : node.inputs) drop_use(input);
  return true;
}

}  // namespace whittle
