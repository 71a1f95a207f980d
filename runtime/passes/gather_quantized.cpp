// Gather(DequantizeLinear(table)) dequantizes only what it gathers, so an embedding table stays as small as
// it is in the file. This has to run before constants are folded.
#include "passes/quantized.hpp"
#include "passes/rewriter.hpp"

namespace whittle {

bool gather_quantized(Rewriter& rewriter, Node& node) {
  if (!is_open(node, "Gather")) return false;
  const Node* table = node.input(0)->producer;
  if (!is_per_tensor(table, "DequantizeLinear") || table->input(0)->constant == nullptr) return false;
  Node& gather = rewriter.make("Gather", {table->input(0), node.input(1)}, node);
  gather.attributes = node.attributes;
  Value* rows = rewriter.add(gather);
  return Rewriter::replace(
      node, rewriter.add(rewriter.make("DequantizeLinear", {rows, table->input(1), table->input(2)}, node)));
}

}  // namespace whittle
