// TreeEnsemble of ai.onnx.ml, which replaces the two operators of tree_models.cpp from opset 5 on.
#include "ops/shared/trees.hpp"

#include <cmath>

#include "ops/framework/operator.hpp"
#include "ops/shared/scores.hpp"

#include CC_DOMAIN(ops_ml_trees)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_ml_trees);
namespace {

// The mode that tests whether a feature is in a set.
constexpr uint8_t kMember = 6;

// Reads the list and checks that it has `count` numbers in [0, limit).
Status read_numbers(const Setup& op, const char* name, size_t count, uint64_t limit, Ints& values) {
  values = op.node().get_ints(name);
  REQUIRE(values.size() == count, "attribute '%s' must list %zu numbers", name, count);
  for (const uint64_t value : values) REQUIRE(value < limit, "attribute '%s' is out of range", name);
  return {};
}

// The leaves follow the branches in the list of nodes.
Status read_side(const Setup& op, const char* ids_name, const char* leafs_name, int side,
                 Span<TreeNode> branches, size_t leaves) {
  const size_t count = branches.size();
  Ints ids;
  Ints is_leaf;
  TRY(read_numbers(op, ids_name, count, kMaxElements, ids));
  TRY(read_numbers(op, leafs_name, count, 2, is_leaf));
  for (size_t at = 0; at < count; ++at) {
    REQUIRE(static_cast<uint64_t>(ids[at]) < (is_leaf[at] != 0 ? leaves : count),
            "attribute '%s' is out of range", ids_name);
    branches[at].next[side] = static_cast<uint32_t>(ids[at] + (is_leaf[at] != 0 ? count : 0));
  }
  return {};
}

// Turns a test of membership into a chain of tests of equality, which takes its further nodes from `spare`.
// In `members`, a NaN ends each set.
void chain_members(Trees& trees, TreeNode* branch, Span<const double>& members, uint32_t& spare) {
  size_t size = 0;
  while (size < members.size() && !std::isnan(members[size])) ++size;
  branch->test = Test::equal;
  branch->threshold = members[0];
  for (size_t at = 1; at < size; ++at) {
    trees.nodes[spare] = *branch;
    branch->next[0] = spare;
    branch = &trees.nodes[spare++];
    branch->threshold = members[at];
  }
  const size_t used = min(size + 1, members.size());
  members = {members.begin() + used, members.size() - used};
}

Status read_nodes(const Setup& op, Region& scratch, size_t leaves, Trees& trees, size_t& count) {
  const Tensor* modes = op.node().get_tensor("nodes_modes");
  REQUIRE(modes != nullptr && modes->type() == DType::u8, "attribute 'nodes_modes' is missing");
  count = modes->count();
  Ints features;
  Span<const double> thresholds;
  Span<const double> members;
  TRY(read_numbers(op, "nodes_featureids", count, kMaxElements, features));
  TRY(read_reals(op, scratch, "", "nodes_splits", thresholds));
  TRY(read_reals(op, scratch, "", "membership_values", members));
  const Ints holds_for_nan = op.node().get_ints("nodes_missing_value_tracks_true");
  REQUIRE(thresholds.size() == count && (holds_for_nan.empty() || holds_for_nan.size() == count),
          "the attributes of the nodes differ in length");

  TRY(scratch.array(count + leaves + members.size(), trees.nodes));
  const Span<TreeNode> branches(trees.nodes.begin(), count);
  TRY(read_side(op, "nodes_falsenodeids", "nodes_falseleafs", 0, branches, leaves));
  TRY(read_side(op, "nodes_truenodeids", "nodes_trueleafs", 1, branches, leaves));
  auto spare = static_cast<uint32_t>(count);
  for (uint32_t leaf = 1; leaf <= leaves; ++leaf) {
    trees.nodes[spare].test = Test::leaf;
    trees.nodes[spare++].first_weight = leaf;
  }
  for (size_t at = 0; at < count; ++at) {
    TreeNode& branch = branches[at];
    const uint8_t mode = modes->data<uint8_t>()[at];
    REQUIRE(mode <= kMember, "attribute 'nodes_modes' is out of range");
    branch.test = static_cast<Test>(mode);
    branch.feature = features[at];
    branch.threshold = thresholds[at];
    branch.holds_for_nan = !holds_for_nan.empty() && holds_for_nan[at] != 0;
    if (mode != kMember) continue;
    REQUIRE(!members.empty(), "attribute 'membership_values' has too few sets");
    chain_members(trees, &branch, members, spare);
  }
  trees.nodes = {trees.nodes.begin(), spare};
  return {};
}

Status read_trees(const Setup& op, Region& scratch, Trees& trees, Transform& transform) {
  const Node& node = op.node();
  const uint64_t aggregate = node.get_int("aggregate_function", 1);
  const uint64_t post = node.get_int("post_transform", 0);
  REQUIRE(aggregate <= static_cast<int>(Aggregate::max) && post <= static_cast<int>(Transform::probit),
          "attribute 'aggregate_function' or 'post_transform' is out of range");
  trees.aggregate = static_cast<Aggregate>(aggregate);
  transform = static_cast<Transform>(post);
  TRY(op.require_int("n_targets", trees.targets));
  REQUIRE(trees.targets > 0, "attribute 'n_targets' must be positive");
  // This attribute is only a hint about speed, so it is read and ignored.
  node.get_tensor("nodes_hitrates");

  Span<const double> values;
  Ints targets;
  TRY(read_reals(op, scratch, "", "leaf_weights", values));
  TRY(read_numbers(op, "leaf_targetids", values.size(), trees.targets, targets));
  TRY(scratch.array(values.size() + 1, trees.weights));
  for (size_t at = 0; at < values.size(); ++at)
    trees.weights[at + 1] = {values[at], static_cast<uint32_t>(targets[at]), 0};

  size_t branches = 0;
  Ints given;
  Span<uint32_t> roots;
  TRY(read_nodes(op, scratch, values.size(), trees, branches));
  TRY(read_numbers(op, "tree_roots", node.get_ints("tree_roots").size(), branches, given));
  TRY(scratch.array(given.size(), roots));
  for (size_t at = 0; at < given.size(); ++at) roots[at] = static_cast<uint32_t>(given[at]);
  trees.roots = roots;
  return {};
}

// The inverse of the normal distribution function, by bisection on its lower half, where erfc() is precise.
double probit(double probability) {
  if (probability > 0.5) return -probit(1 - probability);
  if (!(probability > 0)) return probability == 0 ? -kInfinity : __builtin_nan("");
  constexpr double kSquareRootOfHalf = 0.70710678118654752;
  double above = 0;
  for (int power = 5; power >= -52; --power) {
    const double guess = above - std::ldexp(1.0, power);
    if (std::erfc(-guess * kSquareRootOfHalf) >= 2 * probability) above = guess;
  }
  return above;
}

// Unlike transform_scores(), this follows the definitions, and has the precision that f64 needs.
template <class T>
void transform_exactly(Transform transform, Span<const T> scores, T* y) {
  const auto counts = [&](double score) { return transform == Transform::softmax || score != 0; };
  const bool shares = transform == Transform::softmax || transform == Transform::softmax_zero;
  double largest = -kInfinity;
  double sum = 0;
  if (shares) {
    for (const double score : scores) largest = counts(score) ? max(largest, score) : largest;
    for (const double score : scores) sum += counts(score) ? std::exp(score - largest) : 0;
  }
  for (double score : scores) {
    if (shares) score = counts(score) ? std::exp(score - largest) / sum : 0;
    if (transform == Transform::logistic) score = 1 / (1 + std::exp(-score));
    *y++ = static_cast<T>(transform == Transform::probit ? probit(score) : score);
  }
}

}  // namespace

WHITTLE_OPERATOR(ml, TreeEnsemble, 5, "~T:T", kCostly, "weight_lists") {
  Region scratch(op.region().heap());
  Trees trees;
  Transform transform{};
  TRY(read_trees(op, scratch, trees, transform));
  return op.dispatch(kFloats, [&]<class T>() -> Status {
    Forest<T> forest{};
    TRY(plant(op, scratch, trees, forest));
    return op.bind([forest, transform](Call& call) -> Status {
      const int64_t targets = forest.targets;
      TRY(call.allocate(0, {call.in(0).shape().back(1), targets}));
      T* y = call.out().data<T>();
      return predict<T>(call, forest, call.in(0).data<T>(), [&](int64_t row, T* scores, const bool*) {
        transform_exactly<T>(transform, {scores, static_cast<size_t>(targets)}, y + row * targets);
      });
    });
  });
}

}  // namespace whittle
