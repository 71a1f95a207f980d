// TreeEnsembleClassifier and TreeEnsembleRegressor of ai.onnx.ml, which scikit-learn, LightGBM and XGBoost
// are converted to.
#include <cstdio>

#include "ops/framework/operator.hpp"
#include "ops/shared/labels.hpp"
#include "ops/shared/scores.hpp"
#include "ops/shared/trees.hpp"

#include CC_DOMAIN(ops_ml_tree_models)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_ml_tree_models);
namespace {

constexpr Types<float, double, int32_t, int64_t> kFeatureTypes;

// As in onnxruntime, integers are compared as f32.
template <class T>
using RealFor = std::conditional_t<std::is_same_v<T, double>, double, float>;

// The attributes of both operators, whose names differ only in a prefix for the weights.
class TreeReader {
 public:
  TreeReader(const Setup& op, const char* prefix) : op_(op), prefix_(prefix), scratch_(op.region().heap()) {}

  Status read() {
    TRY(read_transform(op_, transform));
    TRY(read_reals(op_, op_.region(), "base_values", "base_values_as_tensor", base));
    // These are only hints about speed, so they are read and ignored.
    op_.node().get_floats("nodes_hitrates");
    op_.node().get_tensor("nodes_hitrates_as_tensor");
    TRY(read_nodes());
    return read_weights();
  }

  template <class T>
  Status plant_as(Forest<T>& forest) {
    return plant(op_, scratch_, trees, forest);
  }

  Trees trees;
  Span<const double> base;
  Transform transform{};

 private:
  struct Name {
    char chars[32];
  };

  Name prefixed(const char* rest) const {
    Name name;
    std::snprintf(name.chars, sizeof(name.chars), "%s_%s", prefix_, rest);
    return name;
  }

  [[gnu::noinline]] Status read_list(const char* name, size_t count, const int64_t*& list) const {
    const Ints values = op_.node().get_ints(name);
    REQUIRE(values.size() == count, "attribute '%s' must list %zu numbers", name, count);
    list = values.begin();
    return {};
  }

  [[gnu::noinline]] Status find_node(int64_t tree, int64_t id, uint32_t& position) const {
    const SortedId* found = find_id(ids_, tree, id);
    REQUIRE(found != nullptr, "tree %lld has no node %lld", static_cast<long long>(tree),
            static_cast<long long>(id));
    position = static_cast<uint32_t>(found->position);
    return {};
  }

  static Status read_test(const char* mode, Test& test) {
    static constexpr char kModes[][11] = {"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE", "BRANCH_GT",
                                          "BRANCH_EQ",  "BRANCH_NEQ", "LEAF"};
    for (const auto& name : kModes) {
      test = static_cast<Test>(&name - kModes);
      if (same(name, mode)) return {};
    }
    return invalid("attribute 'nodes_modes' has the unknown mode '%s'", mode);
  }

  Status read_nodes() {
    const Span<const String> modes = op_.node().get_strings("nodes_modes");
    const Ints tracks_true = op_.node().get_ints("nodes_missing_value_tracks_true");
    const size_t count = modes.size();
    enum : uint8_t { kFalse, kTrue, kTree, kId, kFeature, kLists };
    static constexpr char kNames[kLists][19] = {"nodes_falsenodeids", "nodes_truenodeids", "nodes_treeids",
                                                "nodes_nodeids", "nodes_featureids"};
    const int64_t* lists[kLists] = {};
    for (int list = 0; list < kLists; ++list) TRY(read_list(kNames[list], count, lists[list]));
    Span<const double> thresholds;
    TRY(read_reals(op_, scratch_, "nodes_values", "nodes_values_as_tensor", thresholds));
    REQUIRE(thresholds.size() == count, "attribute '%s' must list %zu numbers", "nodes_values", count);

    TRY(scratch_.array(count, ids_));
    TRY(scratch_.array(count, trees.nodes));
    for (size_t at = 0; at < count; ++at) ids_[at] = {lists[kTree][at], lists[kId][at], at};
    sort_ids(ids_);
    List<uint32_t> roots;
    for (uint32_t at = 0; at < count; ++at) {
      const int64_t tree = lists[kTree][at];
      REQUIRE(at == 0 || ids_[at].major != ids_[at - 1].major || ids_[at].minor != ids_[at - 1].minor,
              "two nodes of a tree have the same id");
      if (at == 0 || tree != lists[kTree][at - 1]) roots.push(scratch_, at);
      TreeNode& node = trees.nodes[at];
      TRY(read_test(modes[at].data, node.test));
      if (node.test == Test::leaf) continue;
      node.threshold = thresholds[at];
      node.feature = lists[kFeature][at];
      node.holds_for_nan = node.test == Test::not_equal || (at < tracks_true.size() && tracks_true[at] == 1);
      for (const int side : {kFalse, kTrue}) TRY(find_node(tree, lists[side][at], node.next[side]));
    }
    trees.roots = roots;
    return scratch_.check();
  }

  Status read_weights() {
    Span<const double> values;
    TRY(read_reals(op_, scratch_, prefixed("weights").chars, prefixed("weights_as_tensor").chars, values));
    enum : uint8_t { kTarget, kTree, kId, kLists };
    static constexpr char kNames[kLists][8] = {"ids", "treeids", "nodeids"};
    const int64_t* lists[kLists] = {};
    for (int list = 0; list < kLists; ++list)
      TRY(read_list(prefixed(kNames[list]).chars, values.size(), lists[list]));
    TRY(scratch_.array(values.size() + 1, trees.weights));
    // Each weight goes to the front of its leaf's list, so the last comes first.
    for (size_t at = values.size(); at-- > 0;) {
      const int64_t target = lists[kTarget][at];
      REQUIRE(target >= 0 && target < trees.targets, "attribute '%s_ids' is out of range", prefix_);
      uint32_t position = 0;
      TRY(find_node(lists[kTree][at], lists[kId][at], position));
      uint32_t& first = trees.nodes[position].first_weight;
      trees.weights[at + 1] = {values[at], static_cast<uint32_t>(target), first};
      first = static_cast<uint32_t>(at + 1);
    }
    return {};
  }

  const Setup& op_;
  const char* prefix_;
  Region scratch_;
  Span<SortedId> ids_;
};

template <class T>
Status features_as(Call& call, const RealFor<T>*& x) {
  if constexpr (std::is_floating_point_v<T>) {
    x = call.in(0).data<T>();
    return {};
  } else {
    return features_as_floats(call, 0, x);
  }
}

// Adds the base values, which may be fewer than the scores, and rounds the sums to f32.
template <class T>
void write_scores(const T* scores, Span<const double> base, Span<float> y) {
  for (size_t at = 0; at < y.size(); ++at)
    y[at] = static_cast<float>(at < base.size() ? scores[at] + static_cast<T>(base[at]) : scores[at]);
}

struct Classes {
  const Tensor* labels = nullptr;
  Span<const double> base = {};
  Transform transform{};
  // For two classes of which only one has weights: which one. The forest then has that one target, and the
  // second class wins if the score is above `border`.
  int only = -1;
  float border = 0;
};

// Converters give a model of two classes one score. It is the second class's probability if no weight is
// negative and nothing shifts or transforms it, and otherwise a margin around 0.
void find_single_score(Trees& trees, Classes& classes) {
  if (trees.targets != 2 || trees.weights.size() < 2) return;
  const Span weights(trees.weights.begin() + 1, trees.weights.size() - 1);
  const uint32_t only = weights[0].target;
  bool is_probability = classes.transform != Transform::logistic && classes.base.empty();
  for (const auto& weight : weights) {
    if (weight.target != only) return;
    is_probability &= weight.value >= 0;
  }
  for (auto& weight : weights) weight.target = 0;
  trees.targets = 1;
  classes.only = static_cast<int>(only);
  classes.border = is_probability ? 0.5F : 0;
}

// These return the class that wins.
template <class T>
size_t choose_of_two(const Classes& classes, T score, float* y) {
  if (static_cast<uint64_t>(classes.only) < classes.base.size())
    score += static_cast<T>(classes.base[classes.only]);
  // The weights are said to be the first class's, and yet give the second one's score.
  const bool is_mirrored = classes.only == 0 && classes.base.size() < 2;
  y[0] = is_mirrored ? static_cast<float>(2 * classes.border - score) : 0;
  y[1] = 0;
  y[is_mirrored ? 1 : classes.only] = static_cast<float>(score);
  // onnxruntime takes no softmax of a mirrored score.
  if (!is_mirrored || classes.transform == Transform::logistic || classes.transform == Transform::probit)
    transform_scores(classes.transform, {y, 2});
  return score > classes.border ? 1 : 0;
}

// A class that has neither a weight nor a base value cannot win.
template <class T>
size_t choose_of_many(const Classes& classes, const T* scores, const bool* reached, Span<float> y) {
  write_scores(scores, classes.base, y);
  size_t best = y.size();
  // Without lists of weights there is only one class.
  for (size_t at = 0; kWeightLists && at < y.size(); ++at) {
    if ((reached[at] || at < classes.base.size()) && (best == y.size() || y[at] > y[best])) best = at;
  }
  transform_scores(classes.transform, y);
  return best != y.size() ? best : 0;
}

template <class T>
Status classify(Call& call, const Forest<RealFor<T>>& forest, const Classes& classes) {
  using Real = RealFor<T>;
  const Real* x = nullptr;
  TRY(features_as<T>(call, x));
  const int64_t rows = call.in(0).shape().back(1);
  const int64_t count = classes.labels->count();
  TRY(call.allocate(0, {rows}));
  TRY(call.allocate(1, {rows, count}));
  Tensor& labels = call.out(0);
  auto* all = call.out(1).data<float>();
  return predict<Real>(call, forest, x, [&](int64_t row, const Real* scores, const bool* reached) {
    const Span<float> y(all + row * count, count);
    const size_t best = classes.only >= 0 ? choose_of_two(classes, *scores, y.begin())
                                          : choose_of_many(classes, scores, reached, y);
    put_label(*classes.labels, best, labels, row);
  });
}

template <class T>
Status regress(Call& call, const Forest<RealFor<T>>& forest, Span<const double> base, Transform transform) {
  using Real = RealFor<T>;
  const Real* x = nullptr;
  TRY(features_as<T>(call, x));
  TRY(call.allocate(0, {call.in(0).shape().back(1), forest.targets}));
  auto* all = call.out().data<float>();
  return predict<Real>(call, forest, x, [&](int64_t row, const Real* scores, const bool* /*reached*/) {
    const Span<float> y(all + row * forest.targets, forest.targets);
    write_scores(scores, base, y);
    transform_scores(transform, y);
  });
}

}  // namespace

WHITTLE_LOWERING(ml, TreeEnsembleClassifier) { return type_label_output(op, "classlabels_int64s"); }

WHITTLE_OPERATOR(ml, TreeEnsembleClassifier, 1, "A:?f", kCostly,
                 "probit_scores softmax_scores weight_lists") {
  Classes classes;
  TRY(read_class_labels(op, "classlabels_int64s", classes.labels));
  TreeReader reader(op, "class");
  reader.trees.targets = classes.labels->count();
  TRY(reader.read());
  classes.base = reader.base;
  classes.transform = reader.transform;
  find_single_score(reader.trees, classes);
  return op.dispatch(kFeatureTypes, [&]<class T>() -> Status {
    Forest<RealFor<T>> forest{};
    TRY(reader.plant_as(forest));
    return op.bind([forest, classes](Call& call) { return classify<T>(call, forest, classes); });
  });
}

WHITTLE_OPERATOR(ml, TreeEnsembleRegressor, 1, "A:f", kCostly, "probit_scores softmax_scores weight_lists") {
  TreeReader reader(op, "target");
  TRY(op.require_int("n_targets", reader.trees.targets));
  int aggregate = 0;
  TRY(op.get_choice("aggregate_function", "SUM|AVERAGE|MIN|MAX", aggregate));
  constexpr Aggregate kAggregates[] = {Aggregate::sum, Aggregate::average, Aggregate::min, Aggregate::max};
  reader.trees.aggregate = kAggregates[aggregate];
  TRY(reader.read());
  // As in onnxruntime, a leaf has one weight for a single target. skl2onnx repeats it for each class.
  for (auto& weight : reader.trees.weights) weight.next = reader.trees.targets == 1 ? 0 : weight.next;
  // As in onnxruntime, base values count only if every target has one.
  const bool has_base = reader.base.size() == static_cast<uint64_t>(reader.trees.targets);
  const Span<const double> base = has_base ? reader.base : Span<const double>();
  const Transform transform = reader.transform;
  return op.dispatch(kFeatureTypes, [&]<class T>() -> Status {
    Forest<RealFor<T>> forest{};
    TRY(reader.plant_as(forest));
    return op.bind([=](Call& call) { return regress<T>(call, forest, base, transform); });
  });
}

}  // namespace whittle
