// Fuses MatMul(Softmax(MatMul(q, k) * scale + mask), v), with the transposes and scalings around it. The
// scores then stay in the cache, and the transposes become strides.
#include "ops/shared/attention_forms.hpp"
#include "passes/rewriter.hpp"

namespace whittle {
namespace {

constexpr const char* kFused = "FusedAttention";

// The rank that the value probably has, or 0 if nothing tells. Shapes belong to a run, so this only tells
// whether fusing is likely to pay. The fused kernel is right for any rank.
int likely_rank(const Value* value) {
  return value->constant != nullptr ? value->constant->rank() : value->note.rank;
}

int likely_rank_of_result(const Node& node) {
  if (node.is("Transpose")) return static_cast<int>(node.get_ints("perm").size());
  if (node.is("Reshape") && node.input(1) != nullptr) {
    if (const Shape* shape = node.constant_shape(1)) return static_cast<int>(min(shape->count(), kMaxRank));
    // Exporters build a shape by concatenating one piece for each dimension.
    const Node* pieces = node.input(1)->producer;
    return pieces != nullptr && pieces->is("Concat") ? static_cast<int>(pieces->inputs.size()) : 0;
  }
  int rank = 0;
  if (node.is("Concat") || node.is("Add") || node.is("Mul") || node.is("Div")) {
    for (const Value* input : node.inputs) rank = max(rank, input != nullptr ? likely_rank(input) : 0);
  }
  return rank;
}

// A rank that the value cannot exceed in any run, or 0 if none is known. A missing operand has no axes.
int most_rank(const Value* value) {
  if (value == nullptr) return 1;
  return value->constant != nullptr ? max(value->constant->rank(), 1) : value->note.most_rank;
}

// Follows the operators that masks are usually made with.
int most_rank_of_result(const Node& node) {
  const bool unsqueezes = node.is("Unsqueeze");
  if (!unsqueezes && (node.traits & (kElementwise | kKeepsLayout)) == 0) return 0;
  int rank = 0;
  for (const Value* input : node.inputs) {
    if (most_rank(input) == 0) return 0;
    rank = max(rank, most_rank(input));
  }
  if (!unsqueezes) return rank;
  if (node.input(1) == nullptr)
    return rank + static_cast<int>(min<size_t>(node.get_ints("axes").size(), kMaxRank));
  const Shape* axes = node.constant_shape(1);
  return axes != nullptr ? static_cast<int>(min(rank + axes->count(), kMaxRank)) : 0;
}

void note_ranks(const Graph& graph, const Node& node) {
  // A run checks the ranks of the model's inputs. Those of a body are only declared.
  if (&node == graph.nodes[0] && &graph == &graph.model->graph) {
    for (const Port& port : graph.inputs) port.value->note.most_rank = max(port.rank, 0);
  }
  if (node.output(0) != nullptr)
    node.outputs[0]->note = {nullptr, kSteps ? likely_rank_of_result(node) : 0, most_rank_of_result(node)};
}

// If the value has one use and is x times or divided by a scalar, returns x and sets `scale`. Otherwise
// returns the value, with a scale of 1.
Value* unscaled(Value* value, float& scale) {
  float scalar = 1;
  scale = 1;
  if (value->uses != 1) return value;
  if (Value* rest = without_scalar(value, "Mul", scalar)) {
    scale = scalar;
    return rest;
  }
  // The reciprocal of a tiny or huge divisor overflows or loses its digits.
  if (Value* rest = without_scalar(value, "Div", scalar); rest != nullptr && __builtin_isnormal(1 / scalar)) {
    scale = 1 / scalar;
    return rest;
  }
  return value;
}

// Returns the node's `perm` if it is a Transpose with an explicit, valid permutation. Otherwise empty.
Ints permutation_of(const Node* node) {
  if (node == nullptr || !is_open(*node, "Transpose")) return {};
  const Ints axes = node->get_ints("perm");
  if (axes.size() > kMaxRank) return {};
  uint64_t seen = 0;
  for (const int64_t axis : axes) seen |= axis >= 0 && axis < kMaxRank ? uint64_t{1} << axis : 0;
  return seen + 1 == uint64_t{1} << axes.size() && fully_read(*node) ? axes : Ints();
}

bool keeps_last_axis(Ints axes) {
  return !axes.empty() && axes[axes.size() - 1] + 1 == static_cast<int64_t>(axes.size());
}

// torch guards against fully masked rows with Where(IsNaN(p), 0, p). Returns p, or null if the value is not
// such a guard.
Value* without_nan_guard(const Value* value) {
  const Node* where = value->uses == 1 ? value->producer : nullptr;
  if (where == nullptr || !where->is("Where") || where->refused || !where->attributes.empty()) return nullptr;
  const Node* test = plain_producer(where->input(0), "IsNaN");
  float fill = 1;
  const bool guards = test != nullptr && test->input(0) == where->input(2) && where->input(2)->uses == 2 &&
                      where->constant_float(1, fill) && fill == 0 && where->constant(1)->rank() <= 1;
  return guards ? where->input(2) : nullptr;
}

bool is_plain_product(const Node* node) {
  return node != nullptr && is_plain(*node, "MatMul") && node->inputs.size() == 2 &&
         node->fusion.new_left_axis < 0 && !node->fusion.transposed_right &&
         node->constant_shape(1) == nullptr;
}

// What happens between the product of the queries and keys and the Softmax, in this order.
struct Scores {
  const Node* product = nullptr;
  float scale = 1;
  // A scale that is no constant scalar, such as one that is computed from a shape.
  Value* factor = nullptr;
  bool divides = false;
  // Of a Where that puts `replacement` in place of the scores at which this is `replaced_at`.
  Value* condition = nullptr;
  bool replaced_at = false;
  float replacement = 0;
  Value* mask = nullptr;

  bool match(Value* value) {
    const Node* sum = value->uses == 1 ? plain_producer(value, "Add") : nullptr;
    for (size_t side = 0; side < (sum != nullptr ? 2 : 1); ++side) {
      mask = sum != nullptr ? sum->input(1 - side) : nullptr;
      Value* rest = sum != nullptr ? sum->input(side) : value;
      if (kConditions) rest = without_where(rest);
      Value* bare = unscaled(rest, scale);
      if (kFactors) bare = without_factor(bare, bare == rest);
      product = sole_producer(bare, "MatMul");
      if (!is_plain_product(product)) continue;
      return (condition == nullptr || CC_OPTIONAL(ops_fused_attention, "FusedAttention.where")) &&
             (factor == nullptr || CC_OPTIONAL(ops_fused_attention, "FusedAttention.factor"));
    }
    return false;
  }

  Value* without_where(Value* value) {
    condition = nullptr;
    const Node* where = value->uses == 1 ? value->producer : nullptr;
    if (where == nullptr || !where->is("Where") || where->refused || !where->attributes.empty()) return value;
    for (const size_t side : {1, 2}) {
      const Shape* shape = where->constant_shape(side);
      if (shape == nullptr || shape->rank() != 0 || !where->constant_float(side, replacement)) continue;
      condition = where->input(0);
      replaced_at = side == 1;
      return where->input(3 - side);
    }
    return value;
  }

  Value* without_factor(Value* value, bool allowed) {
    factor = nullptr;
    if (!allowed || value->uses != 1) return value;
    const Node* quotient = plain_producer(value, "Div");
    const Node* node = quotient != nullptr ? quotient : plain_producer(value, "Mul");
    if (node == nullptr) return value;
    divides = quotient != nullptr;
    const size_t side = divides || is_plain_product(sole_producer(node->input(0), "MatMul")) ? 0 : 1;
    factor = node->input(1 - side);
    return node->input(side);
  }
};

// Whether the query, key and value are batches of matrices and the Softmax is along the last axis, whatever a
// run is fed. A Transpose proves a rank, since it fails for any other.
bool always_fits_blocks(Value* const* operands, int64_t axis) {
  int rank = 0;
  for (size_t index = 0; index < 3; ++index) {
    const auto proved = static_cast<int>(permutation_of(operands[index]->producer).size());
    if (proved < 2) return false;
    if (index < 2) rank = max(rank, proved);
  }
  const auto fits = [&](const Value* mask) { return most_rank(mask) != 0 && most_rank(mask) <= rank; };
  return (!kFactors || operands[kFactor] == nullptr) &&
         (axis == -1 ||
          (axis == rank - 1 && fits(operands[kMask]) && (!kConditions || fits(operands[kCondition]))));
}

bool likely_fits_blocks(Value* const* operands, int64_t axis) {
  const int query_rank = likely_rank(operands[kQuery]);
  const int key_rank = likely_rank(operands[kKey]);
  if (query_rank == 1 || key_rank == 1 || likely_rank(operands[kValue]) == 1) return false;
  // Where a rank is unknown, as for a graph's input, a Softmax between two products is taken for attention.
  return axis == -1 || (min(query_rank, key_rank) == 0 ? axis >= max(max(query_rank, key_rank) - 1, 1)
                                                       : axis == max(query_rank, key_rank) - 1);
}

// Merges a Transpose of the fused node's result into that node.
bool absorb_output_transpose(Rewriter& rewriter, Node& node) {
  Node* fused = node.input(0)->uses == 1 ? node.input(0)->producer : nullptr;
  if (fused == nullptr || fused->domain != Domain::internal || !same(fused->op, kFused) ||
      !fused->get_ints("output").empty()) {
    return false;
  }
  const Ints axes = permutation_of(&node);
  if (!keeps_last_axis(axes)) return false;
  fused->set_ints(rewriter.region, "output", axes);
  if (kSteps) node.input(0)->note.rank = static_cast<int>(axes.size());
  return Rewriter::replace(node, node.input(0));
}

}  // namespace

bool fuse_attention(Rewriter& rewriter, Node& node) {
  note_ranks(rewriter.graph, node);
  if (is_open(node, "Transpose")) return absorb_output_transpose(rewriter, node);
  if (!is_plain_product(&node)) return false;
  const Value* guarded = kGuards ? without_nan_guard(node.input(0)) : nullptr;
  const Node* softmax = guarded != nullptr ? guarded->producer : sole_producer(node.input(0), "Softmax");
  if (softmax == nullptr || !is_open(*softmax, "Softmax")) return false;
  Scores scores;
  if (!scores.match(softmax->input(0))) return false;

  // Each scale is applied where the graph has it, since a product may be finite only once it is scaled.
  float query_scale = 1;
  float key_scale = 1;
  Value* operands[] = {scores.product->input(0),
                       scores.product->input(1),
                       node.input(1),
                       scores.mask,
                       scores.condition,
                       scores.factor};
  if (kScales) {
    operands[kQuery] = unscaled(operands[kQuery], query_scale);
    operands[kKey] = unscaled(operands[kKey], key_scale);
  }
  const int64_t axis = softmax->get_int("axis", softmax->opset < 13 ? 1 : -1);
  if (!fully_read(*softmax) || !Rewriter::can_emit(kFused, Domain::internal)) return false;
  if (!always_fits_blocks(operands, axis) && !(kSteps && likely_fits_blocks(operands, axis) &&
                                               CC_OPTIONAL(ops_fused_attention, "FusedAttention.steps")))
    return false;
  if (guarded != nullptr) static_cast<void>(CC_OPTIONAL(ops_fused_attention, "FusedAttention.guard"));
  if (operands[kQuery] != scores.product->input(0) || operands[kKey] != scores.product->input(1))
    static_cast<void>(CC_OPTIONAL(ops_fused_attention, "FusedAttention.scales"));

  Node& fused = rewriter.make(kFused, {}, node);
  fused.domain = Domain::internal;
  fused.set_float(rewriter.region, "scale", scores.scale);
  if (kScales) {
    fused.set_float(rewriter.region, "query_scale", query_scale)
        .set_float(rewriter.region, "key_scale", key_scale);
  }
  if (kSteps) {
    fused.set_ints(rewriter.region, "axis", {axis})
        .set_ints(rewriter.region, "flattens", {softmax->opset < 13 ? 1 : 0});
  }
  if (kGuards) fused.set_ints(rewriter.region, "zero_nan", {guarded != nullptr ? 1 : 0});
  if (kConditions) {
    fused.set_ints(rewriter.region, "replaced_at", {scores.replaced_at ? 1 : 0})
        .set_float(rewriter.region, "replacement", scores.replacement);
  }
  if (kFactors) fused.set_ints(rewriter.region, "divides", {scores.divides ? 1 : 0});
  for (size_t index = 0; index < 3; ++index) {
    const Ints axes = permutation_of(operands[index]->producer);
    // Keys and values are packed, which takes any strides; queries are read in place.
    if (axes.empty() || (index == 0 && !keeps_last_axis(axes))) continue;
    fused.set_ints(rewriter.region, index == 0 ? "query" : index == 1 ? "key" : "value", axes);
    operands[index] = operands[index]->producer->input(0);
  }
  for (size_t index = 0; index < 6; ++index) fused.set_input(rewriter.region, index, operands[index]);
  return Rewriter::replace(node, rewriter.add(fused));
}

}  // namespace whittle
