// Resolves nodes to kernels, in two steps with the passes between them.
//
// Lowering gives every value its type and replaces composite operators by simpler ones. It binds no kernel,
// so a pass may change any node. Preparing passes a node's gates and binds its kernel. A node that this
// library cannot run is noted in the model's refusals, and both steps go on.
#pragma once

#include "base/isa.hpp"
#include "graph/model.hpp"
#include "ops/framework/budget.hpp"

namespace whittle {

struct LoadOptions {
  Isa isa = Isa::baseline;
  // Whether passes and fast kernels may be used.
  bool optimize = true;
  uint64_t seed = 0;
};

class Loader {
 public:
  // The session's whole pipeline for one graph, which control flow applies to subgraphs.
  using Compile = Status (*)(Loader& loader, Graph& graph);

  Loader(Model& loading, const LoadOptions& given, Compile compile);

  // The graph must be sorted and linked, and its inputs typed.
  Status lower(Graph& graph);
  // Appends the node, or what it becomes, to the graph's nodes.
  Status lower(Graph& graph, Node& node);
  // Does nothing for a node that is already prepared.
  Status prepare(Graph& graph, Node& node);
  // For a graph attribute of `owner`, once its inputs are typed.
  Status compile_subgraph(Node& owner, Graph& graph);

  // Verifies Value::uses. Call this after each step that edits the graph. It does nothing except in the
  // instrumented and sanitized builds.
  static Status check_counts(const Graph& graph);

  Model& model;
  const LoadOptions& options;
  Budget budget;

 private:
  Status lower_widened(Graph& graph, Node& node);
  Status widen(Graph& graph, const Node& user, Value& value);
  Status look_past(Node& refused);
  Status take_step(Graph& graph, Node& node);
  Status prepare_activation(Graph& graph, const Fusion* fusion);

  friend class Setup;
  Compile compile_;
  // The constants that the node being prepared has packed.
  List<const Value*> consumed_;
};

}  // namespace whittle
