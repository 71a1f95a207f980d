#include "passes/passes.hpp"

#include <cc/gates.hpp>

#include "passes/rewriter.hpp"

#include CC_DOMAIN(passes)

// The passes, in the order that they run. Each has a function, a source file and a gate of the same name.
#define WHITTLE_PASSES(PASS)     \
  PASS(fuse_quantized_product)   \
  PASS(fuse_dequantized_product) \
  PASS(keep_compact)             \
  PASS(gather_quantized)         \
  PASS(share_transposed)         \
  PASS(fold_constants)           \
  PASS(fuse_scaled_matmul)       \
  PASS(fuse_layer_norm)          \
  PASS(fuse_gelu)                \
  PASS(fuse_swish)               \
  PASS(fuse_hard_swish)          \
  PASS(fuse_attention)           \
  PASS(fold_into_conv)           \
  PASS(move_quantized)           \
  PASS(channels_last)            \
  PASS(keep_quantized)           \
  PASS(fuse_bias)                \
  PASS(fuse_residual)            \
  PASS(fuse_activation)          \
  PASS(fuse_elementwise)         \
  PASS(fuse_expansion)

namespace whittle {

// True if it changed the graph.
using Pass = bool(Rewriter& rewriter, Node& node);
#define WHITTLE_DECLARE(name) Pass name;
WHITTLE_PASSES(WHITTLE_DECLARE)

namespace {

Status run_pass(Loader& loader, Graph& graph, cc::Entry<Pass> pass) {
  if (pass.function == nullptr) return {};
  Rewriter rewriter(loader, graph);
  bool changed = false;
  for (const Node* node : graph.nodes) {
    for (const List<Value*>& operands : {node->inputs, node->outputs}) {
      for (Value* value : operands) {
        if (value != nullptr) value->note = {};
      }
    }
  }
  // New nodes go to the end of the graph's list, and sorting puts them in place.
  for (Node* node : List<Node*>(graph.nodes)) {
    for (Value*& input : node->inputs) input = current(input);
    if (!node->refused) changed |= pass.function(rewriter, *node);
    TRY(rewriter.status());
    TRY(rewriter.region.check());
  }
  if (!changed) return {};
  // The pass's gate is recorded only now, so that a package keeps the pass only if it changed a graph.
  static_cast<void>(pass.find());
  TRY(Loader::check_counts(graph));
  TRY(graph.sort());
  graph.link();
  return {};
}

}  // namespace

Status run_passes(Loader& loader, Graph& graph) {
#define WHITTLE_RUN(name) TRY(run_pass(loader, graph, CC_FACTORY(passes, #name, name)));
  WHITTLE_PASSES(WHITTLE_RUN)
  return {};
}

}  // namespace whittle
