#include "session/compile.hpp"

#include "passes/passes.hpp"
#include "session/plan.hpp"

namespace whittle {

Status compile_graph(Loader& loader, Graph& graph) {
  TRY(graph.sort());
  graph.link();
  TRY(loader.lower(graph));
  if (loader.options.optimize) TRY(run_passes(loader, graph));
  for (const Port& port : graph.outputs) port.value->is_output = true;
  for (Node* node : graph.nodes) TRY(node->blame(loader.prepare(graph, *node)));
  TRY(Loader::check_counts(graph));
  for (const Port& port : graph.outputs) TRY(port.value->fetch());
  return plan_slots(graph);
}

}  // namespace whittle
