// TreeEnsemble of ai.onnx.ml. The trees are checked once at load, so that a run can walk them without checks.
#include <cmath>

#include "kernels/narrow.hpp"
#include "ops/framework/operator.hpp"
#include "ops/shared/pacer.hpp"

#include CC_DOMAIN(ops_ml_trees)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_ml_trees);
namespace {

// The values of these three enums are the numbers that the attributes use.
enum class Test : uint8_t { less_or_equal, less, greater_or_equal, greater, equal, not_equal, member };
enum class Aggregate : uint8_t { average, sum, min, max };
enum class Transform : uint8_t { none, softmax, logistic, softmax_zero, probit };

struct Branch {
  // Where to go if the test fails ([0]) or holds ([1]): the index of another branch, or ~index of a leaf.
  int64_t next[2];
  int64_t feature;
  double threshold;
  Span<const double> members;
  Test test;
  bool holds_for_nan;

  bool holds(double value) const {
    if (std::isnan(value)) return holds_for_nan;
    switch (test) {
      case Test::less_or_equal: return value <= threshold;
      case Test::less: return value < threshold;
      case Test::greater_or_equal: return value >= threshold;
      case Test::greater: return value > threshold;
      case Test::equal: return value == threshold;
      case Test::not_equal: return value != threshold;
      case Test::member: break;
    }
    for (const double member : members) {
      if (member == value) return true;
    }
    return false;
  }
};

struct Ensemble {
  Span<Branch> branches;
  Ints roots;
  Ints leaf_targets;
  Span<const double> leaf_weights;
  int64_t features = 0;
  int64_t targets = 0;
  Aggregate aggregate = Aggregate::sum;
  Transform transform = Transform::none;
};

// Empty if the attribute is absent.
Status read_reals(const Setup& op, const char* name, Span<const double>& values) {
  const Tensor* given = op.node().get_tensor(name);
  if (given == nullptr) return {};
  const DType type = given->type();
  REQUIRE(type == DType::f16 || type == DType::f32 || type == DType::f64, "attribute '%s' must hold floats",
          name);
  Span<double> reals;
  TRY(op.region().array(given->count(), reals));
  for (size_t at = 0; at < reals.size(); ++at) {
    reals[at] = type == DType::f64   ? given->data<double>()[at]
                : type == DType::f32 ? given->data<float>()[at]
                                     : decode_f16(given->data<uint16_t>()[at]);
  }
  values = reals;
  return {};
}

// Reads the list and checks that it has `count` numbers in [0, limit).
Status read_numbers(const Setup& op, const char* name, size_t count, size_t limit, Ints& values) {
  values = op.node().get_ints(name);
  REQUIRE(values.size() == count, "attribute '%s' must list %zu numbers", name, count);
  for (const uint64_t value : values) REQUIRE(value < limit, "attribute '%s' is out of range", name);
  return {};
}

Status read_side(const Setup& op, const char* ids_name, const char* leafs_name, int side,
                 Ensemble& ensemble) {
  const size_t count = ensemble.branches.size();
  Ints ids;
  Ints is_leaf;
  TRY(read_numbers(op, ids_name, count, kMaxElements, ids));
  TRY(read_numbers(op, leafs_name, count, 2, is_leaf));
  for (size_t at = 0; at < count; ++at) {
    const size_t limit = is_leaf[at] != 0 ? ensemble.leaf_weights.size() : count;
    REQUIRE(static_cast<size_t>(ids[at]) < limit, "attribute '%s' is out of range", ids_name);
    ensemble.branches[at].next[side] = is_leaf[at] != 0 ? ~ids[at] : ids[at];
  }
  return {};
}

Status read_tests(const Setup& op, Ensemble& ensemble) {
  const Tensor* modes = op.node().get_tensor("nodes_modes");
  REQUIRE(modes != nullptr && modes->type() == DType::u8, "attribute 'nodes_modes' is missing");
  const size_t count = modes->count();
  Ints features;
  Span<const double> thresholds;
  Span<const double> members;
  TRY(read_numbers(op, "nodes_featureids", count, kMaxElements, features));
  TRY(read_reals(op, "nodes_splits", thresholds));
  TRY(read_reals(op, "membership_values", members));
  const Ints holds_for_nan = op.node().get_ints("nodes_missing_value_tracks_true");
  REQUIRE(thresholds.size() == count && (holds_for_nan.empty() || holds_for_nan.size() == count),
          "the attributes of the nodes differ in length");

  TRY(op.region().array(count, ensemble.branches));
  const double* next_member = members.begin();
  for (size_t at = 0; at < count; ++at) {
    Branch& branch = ensemble.branches[at];
    branch.test = modes->data<Test>()[at];
    REQUIRE(branch.test <= Test::member, "attribute 'nodes_modes' is out of range");
    branch.feature = features[at];
    branch.threshold = thresholds[at];
    branch.holds_for_nan = !holds_for_nan.empty() && holds_for_nan[at] != 0;
    ensemble.features = max(ensemble.features, branch.feature + 1);
    if (branch.test != Test::member) continue;
    REQUIRE(next_member != members.end(), "attribute 'membership_values' has too few sets");
    const double* first = next_member;
    while (next_member != members.end() && !std::isnan(*next_member)) ++next_member;
    branch.members = Span(first, next_member - first);
    if (next_member != members.end()) ++next_member;
  }
  return {};
}

// Repeatedly removes the branches that nothing leads to. Any that remain imply a cycle.
Status check_no_cycle(Heap& heap, Span<const Branch> branches) {
  Region scratch(heap);
  Span<size_t> parents;
  TRY(scratch.array(branches.size(), parents));
  for (const Branch& branch : branches) {
    for (const int64_t next : branch.next) {
      if (next >= 0) ++parents[next];
    }
  }
  List<size_t> removed;
  for (size_t at = 0; at < branches.size(); ++at) {
    if (parents[at] == 0) removed.push(scratch, at);
  }
  for (size_t at = 0; at < removed.size(); ++at) {
    for (const int64_t next : branches[removed[at]].next) {
      if (next >= 0 && --parents[next] == 0) removed.push(scratch, next);
    }
  }
  REQUIRE(removed.size() == branches.size(), "a tree has a cycle");
  return {};
}

Status read_ensemble(const Setup& op, Ensemble& ensemble) {
  const Node& node = op.node();
  const uint64_t aggregate = node.get_int("aggregate_function", 1);
  const uint64_t transform = node.get_int("post_transform", 0);
  REQUIRE(aggregate <= static_cast<int>(Aggregate::max) && transform <= static_cast<int>(Transform::probit),
          "attribute 'aggregate_function' or 'post_transform' is out of range");
  ensemble.aggregate = static_cast<Aggregate>(aggregate);
  ensemble.transform = static_cast<Transform>(transform);
  TRY(op.require_int("n_targets", ensemble.targets));
  REQUIRE(ensemble.targets > 0, "attribute 'n_targets' must be positive");
  // This attribute is only a hint about speed, so it is read and ignored.
  node.get_tensor("nodes_hitrates");

  TRY(read_reals(op, "leaf_weights", ensemble.leaf_weights));
  TRY(read_numbers(op, "leaf_targetids", ensemble.leaf_weights.size(), ensemble.targets,
                   ensemble.leaf_targets));
  TRY(read_tests(op, ensemble));
  TRY(read_side(op, "nodes_falsenodeids", "nodes_falseleafs", 0, ensemble));
  TRY(read_side(op, "nodes_truenodeids", "nodes_trueleafs", 1, ensemble));
  TRY(read_numbers(op, "tree_roots", node.get_ints("tree_roots").size(), ensemble.branches.size(),
                   ensemble.roots));
  return check_no_cycle(op.region().heap(), ensemble.branches);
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

void transform_scores(Transform transform, Span<double> scores) {
  if (transform == Transform::logistic) {
    for (double& score : scores) score = 1 / (1 + std::exp(-score));
  } else if (transform == Transform::probit) {
    for (double& score : scores) score = probit(score);
  } else if (transform != Transform::none) {
    const auto counts = [&](double score) { return transform == Transform::softmax || score != 0; };
    double largest = -kInfinity;
    for (const double score : scores) largest = counts(score) ? max(largest, score) : largest;
    double sum = 0;
    for (double& score : scores) sum += score = counts(score) ? std::exp(score - largest) : 0;
    for (double& score : scores) score = sum != 0 ? score / sum : 0;
  }
}

// A target that no leaf names has a score of 0.
void score_row(const Ensemble& ensemble, FunctionRef<double(int64_t)> feature, Span<double> scores,
               bool* reached, Pacer& pacer) {
  zero_bytes(scores.begin(), scores.size() * sizeof(double));
  zero_bytes(reached, scores.size());
  for (int64_t at : ensemble.roots) {
    while (at >= 0) {
      const Branch& branch = ensemble.branches[at];
      if (pacer.stop(1 + static_cast<int64_t>(branch.members.size()))) return;
      at = branch.next[branch.holds(feature(branch.feature)) ? 1 : 0];
    }
    const int64_t target = ensemble.leaf_targets[~at];
    const double weight = ensemble.leaf_weights[~at];
    double& score = scores[target];
    if (ensemble.aggregate <= Aggregate::sum || !reached[target]) {
      score += weight;
    } else {
      score = ensemble.aggregate == Aggregate::min ? min(score, weight) : max(score, weight);
    }
    reached[target] = true;
  }
  if (ensemble.aggregate == Aggregate::average) {
    for (double& score : scores) score /= static_cast<double>(max(ensemble.roots.size(), 1));
  }
  transform_scores(ensemble.transform, scores);
}

template <class T>
Status predict(Call& call, const Ensemble& ensemble) {
  const Tensor& x = call.in(0);
  // As in onnxruntime, a list of features is one row.
  const int64_t rows = x.shape().back(1);
  const int64_t width = x.shape().back();
  REQUIRE((x.rank() == 1 || x.rank() == 2) && width >= ensemble.features,
          "shape %s lacks features that the trees test", x.shape().text().chars);
  const int64_t targets = ensemble.targets;
  TRY(call.allocate(0, {rows, targets}));
  double* scores = nullptr;
  bool* reached = nullptr;
  TRY(call.scratch(targets * call.workers().count(), scores));
  TRY(call.scratch(targets * call.workers().count(), reached));
  T* y = call.out().data<T>();
  constexpr int64_t kRowsInTask = 32;
  call.workers().run(ceil_div(rows, kRowsInTask), [&](int64_t task, int worker) {
    Pacer pacer(call.workers());
    const Span<double> own(scores + worker * targets, targets);
    for (int64_t row = task * kRowsInTask; row < min((task + 1) * kRowsInTask, rows) && !pacer.stop(targets);
         ++row) {
      const T* features = x.data<T>() + row * width;
      score_row(
          ensemble, [&](int64_t at) -> double { return features[at]; }, own, reached + worker * targets,
          pacer);
      for (int64_t target = 0; target < targets; ++target)
        y[row * targets + target] = static_cast<T>(own[target]);
    }
  });
  return {};
}

}  // namespace

WHITTLE_OPERATOR(ml, TreeEnsemble, 5, "~T:T", kCostly) {
  Ensemble ensemble;
  TRY(read_ensemble(op, ensemble));
  return op.dispatch(kFloats, [&]<class T>() {
    return op.bind([ensemble](Call& call) { return predict<T>(call, ensemble); });
  });
}

}  // namespace whittle
