#include "ops/shared/trees.hpp"

#include <cstdlib>

#include "kernels/narrow.hpp"
#include "ops/shared/pacer.hpp"

namespace whittle {
namespace {

int compare_ids(const void* left, const void* right) {
  const auto& a = *static_cast<const SortedId*>(left);
  const auto& b = *static_cast<const SortedId*>(right);
  if (a.major != b.major) return a.major < b.major ? -1 : 1;
  return static_cast<int>(a.minor > b.minor) - static_cast<int>(a.minor < b.minor);
}

// Repeatedly removes the nodes that nothing leads to. Any that remain imply a cycle.
Status check_no_cycle(Region& scratch, Span<const TreeNode> nodes) {
  Span<uint32_t> parents;
  TRY(scratch.array(2 * nodes.size(), parents));
  uint32_t* const removed = parents.begin() + nodes.size();
  size_t count = 0;
  for (const TreeNode& node : nodes) {
    if (node.test == Test::leaf) continue;
    for (const uint32_t next : node.next) ++parents[next];
  }
  for (uint32_t at = 0; at < nodes.size(); ++at) {
    if (parents[at] == 0) removed[count++] = at;
  }
  for (size_t at = 0; at < count; ++at) {
    const TreeNode& node = nodes[removed[at]];
    for (const uint32_t next : node.next) {
      if (node.test != Test::leaf && --parents[next] == 0) removed[count++] = next;
    }
  }
  REQUIRE(count == nodes.size(), "a tree has a cycle");
  return {};
}

// Lists the features that are tested, and replaces each node's by its position in the list. A run then makes
// no keys for the others, which may be most of a vocabulary.
Status number_columns(Region& region, Region& scratch, Span<TreeNode> nodes, Ints& features) {
  Span<SortedId> uses;
  TRY(scratch.array(nodes.size(), uses));
  size_t count = 0;
  for (size_t at = 0; at < nodes.size(); ++at) {
    if (nodes[at].test != Test::leaf) uses[count++] = {nodes[at].feature, 0, at};
  }
  uses = {uses.begin(), count};
  sort_ids(uses);
  List<int64_t> tested;
  for (const SortedId& use : uses) {
    REQUIRE(use.major >= 0, "attribute 'nodes_featureids' is out of range");
    if (tested.empty() || tested.back() != use.major) tested.push(region, use.major);
    nodes[use.position].feature = static_cast<int64_t>(tested.size()) - 1;
  }
  features = tested;
  return region.check();
}

// Which of a node's two ways the keys in its range take.
bool holds_in_range(const TreeNode& node) { return node.test <= Test::less || node.test == Test::equal; }

bool nan_is_in_range(const TreeNode& node) { return node.holds_for_nan == holds_in_range(node); }

// A range of one number cannot take in NaN as well, so that needs a second split.
bool needs_two_splits(const TreeNode& node) { return node.test >= Test::equal && nan_is_in_range(node); }

// Each node that is no leaf owns a pair of splits, which hold copies of the two nodes that it leads to.
template <class T>
struct Layout {
  using Key = Forest<T>::Key;
  using Split = Forest<T>::Split;

  const Trees& trees;
  Span<uint32_t> pairs;
  Span<Split> splits;
  bool leaves_hold_weights;

  [[gnu::noinline]] void copy(uint32_t index, uint32_t place) const {
    constexpr Key kAllKeys = Forest<T>::kAllKeys;
    const TreeNode& node = trees.nodes[index];
    if (node.test == Test::leaf) {
      const Key held = !kWeightLists || leaves_hold_weights
                           ? __builtin_bit_cast(Key, static_cast<T>(trees.weights[node.first_weight].value))
                           : node.first_weight;
      splits[place] = {held, kAllKeys, 0, place};
      return;
    }
    Key high = Forest<T>::key_of(static_cast<T>(node.threshold));
    if (high == 0) {
      // No number is below, above or equal to a threshold of NaN.
      high = node.test == Test::greater || node.test == Test::greater_or_equal ? kAllKeys - 1 : 1;
    } else if (node.test == Test::less || node.test == Test::greater_or_equal) {
      --high;
    }
    const Key low = node.test >= Test::equal ? high : nan_is_in_range(node) ? 0 : 1;
    splits[place] = {low, high - low, static_cast<uint32_t>(node.feature), pairs[index]};
  }

  void fill_pair(uint32_t index) const {
    const TreeNode& node = trees.nodes[index];
    const int inside = holds_in_range(node) ? 1 : 0;
    uint32_t pair = pairs[index];
    if (needs_two_splits(node)) {
      copy(node.next[inside], pair);
      splits[pair + 1] = {0, 0, static_cast<uint32_t>(node.feature), pair + 2};
      pair += 2;
    }
    copy(node.next[inside], pair);
    copy(node.next[1 - inside], pair + 1);
  }
};

// Returns the number of weights.
template <class T>
int64_t add_weights(const Forest<T>& forest, size_t first, T* scores, bool* reached) {
  int64_t count = 0;
  for (size_t at = first; at != 0; at = forest.weights[at].next, ++count) {
    const auto& weight = forest.weights[at];
    T& score = scores[weight.target];
    if (forest.aggregate <= Aggregate::sum || !reached[weight.target]) {
      score += weight.value;
    } else {
      score = forest.aggregate == Aggregate::min ? min(score, weight.value) : max(score, weight.value);
    }
    reached[weight.target] = true;
  }
  return count;
}

// The scratch memory of one thread.
template <class T>
struct Walker {
  using Key = Forest<T>::Key;

  ForestWalk walks[kForestWalks];
  Key leaves[kForestWalks];

  // Adds the weights that the rows reach to `scores`, in the order of the trees, or takes their extreme.
  [[gnu::noinline]] void score(const Forest<T>& forest, const Key* keys, int64_t rows, Pacer pacer, T* scores,
                               bool* reached) {
    const int64_t trees_at_once = kForestWalks / rows;
    for (int64_t first = 0; first < forest.trees; first += trees_at_once) {
      const int64_t trees = min(trees_at_once, forest.trees - first);
      for (int64_t count = start(first, trees, rows, forest.features.size()); count != 0;) {
        if (pacer.stop(count)) return;
        count = advance_walks<T>(forest.splits, keys, Span(walks, count), leaves);
      }
      for (int64_t row = 0; row < rows; ++row) {
        const Span<const Key> own(leaves + row * trees, trees);
        if (!kWeightLists || forest.weights == nullptr) {
          T sum = scores[row];
          for (const Key leaf : own) sum += __builtin_bit_cast(T, leaf);
          scores[row] = sum;
          continue;
        }
        const int64_t offset = row * forest.targets;
        for (const Key leaf : own) {
          if (pacer.stop(add_weights(forest, leaf, scores + offset, reached + offset))) return;
        }
      }
    }
    if (forest.aggregate != Aggregate::average) return;
    for (T& score : Span(scores, rows * forest.targets)) score /= static_cast<T>(max(forest.trees, 1));
  }

  // Puts each row at the root of each of these trees, and returns the number of walks.
  int64_t start(int64_t first, int64_t trees, int64_t rows, size_t columns) {
    uint16_t slot = 0;
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t tree = first; tree < first + trees; ++tree, ++slot)
        walks[slot] = {static_cast<uint32_t>(tree), slot, static_cast<uint16_t>(row * columns)};
    }
    return slot;
  }
};

}  // namespace

void sort_ids(Span<SortedId> ids) {
  if (!ids.empty()) std::qsort(ids.begin(), ids.size(), sizeof(SortedId), compare_ids);
}

const SortedId* find_id(Span<const SortedId> sorted, int64_t major, int64_t minor) {
  const SortedId wanted{major, minor, 0};
  for (size_t low = 0, high = sorted.size(); low < high;) {
    const size_t middle = (low + high) / 2;
    const int order = compare_ids(&sorted[middle], &wanted);
    if (order == 0) return &sorted[middle];
    if (order < 0) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return nullptr;
}

Status read_reals(const Setup& op, Region& region, const char* list_name, const char* tensor_name,
                  Span<const double>& values) {
  const Span<const float> list = op.node().get_floats(list_name);
  const Tensor* tensor = op.node().get_tensor(tensor_name);
  const bool listed = !CC_KEPT(features, "tensors") || tensor == nullptr || !list.empty();
  const DType type = listed ? DType::f32 : tensor->type();
  const void* data = listed ? static_cast<const void*>(list.begin()) : tensor->data();
  REQUIRE(type == DType::f16 || type == DType::f32 || type == DType::f64, "attribute '%s' must hold floats",
          tensor_name);
  Span<double> reals;
  TRY(region.array(listed ? list.size() : tensor->count(), reals));
  for (size_t at = 0; at < reals.size(); ++at) {
    reals[at] = type == DType::f64   ? static_cast<const double*>(data)[at]
                : type == DType::f32 ? static_cast<const float*>(data)[at]
                                     : decode_f16(static_cast<const uint16_t*>(data)[at]);
  }
  values = reals;
  return {};
}

template <class T>
Status plant(const Setup& op, Region& scratch, const Trees& trees, Forest<T>& forest) {
  Region& region = op.region();
  REQUIRE(trees.nodes.size() + trees.weights.size() + trees.roots.size() < kMostTreeNodes &&
              static_cast<uint64_t>(trees.targets - 1) < kMostTreeNodes,
          "the number of nodes or targets is out of range");
  TRY(check_no_cycle(scratch, trees.nodes));
  TRY(number_columns(region, scratch, trees.nodes, forest.features));

  Layout<T> layout{trees, {}, {}, trees.targets == 1 && trees.aggregate <= Aggregate::sum};
  TRY(scratch.array(trees.nodes.size(), layout.pairs));
  // An even start keeps each pair within a cache line.
  auto size = static_cast<uint32_t>(round_up(trees.roots.size(), 2));
  for (size_t at = 0; at < trees.nodes.size(); ++at) {
    const TreeNode& node = trees.nodes[at];
    layout.pairs[at] = size;
    if (node.test != Test::leaf) size += needs_two_splits(node) ? 4 : 2;
    layout.leaves_hold_weights &= trees.weights[node.first_weight].next == 0;
  }
  if (!layout.leaves_hold_weights && !WHITTLE_FEATURE(op.model(), "weight_lists", op.node().label())) {
    op.node().refused = true;
    return {};
  }
  TRY(region.array(size, layout.splits));
  for (uint32_t tree = 0; tree < trees.roots.size(); ++tree) layout.copy(trees.roots[tree], tree);
  for (uint32_t at = 0; at < trees.nodes.size(); ++at) {
    if (trees.nodes[at].test != Test::leaf) layout.fill_pair(at);
  }

  Span<typename Forest<T>::Weight> weights;
  if (kWeightLists && !layout.leaves_hold_weights) TRY(region.array(trees.weights.size(), weights));
  for (size_t at = 0; at < weights.size(); ++at) {
    const auto& given = trees.weights[at];
    weights[at] = {static_cast<T>(given.value), given.target, given.next};
  }
  forest.splits = layout.splits.begin();
  forest.trees = static_cast<int64_t>(trees.roots.size());
  forest.weights = weights.begin();
  forest.targets = trees.targets;
  forest.aggregate = trees.aggregate;
  return {};
}

template <class T>
Status predict(Call& call, const Forest<T>& forest, const T* x, TakeScores<T> take) {
  // As in onnxruntime, a list of features is one row.
  const Shape& shape = call.in(0).shape();
  const int64_t rows = shape.back(1);
  const int64_t width = shape.back();
  const auto columns = static_cast<int64_t>(forest.features.size());
  REQUIRE((shape.rank() == 1 || shape.rank() == 2) && (columns == 0 || forest.features[columns - 1] < width),
          "shape %s lacks features that the trees test", shape.text().chars);
  // A task has as many rows as leave its keys and scores in the second-level cache.
  constexpr int64_t kMostRows = 64;
  const int64_t targets = forest.targets;
  const int64_t block = max(min(min(rows, kMostRows), kForestKeys / (columns + targets)), 1);
  const auto bytes = static_cast<int64_t>(round_up(
      sizeof(Walker<T>) + (block * (columns + targets) + 1) * sizeof(T) + block * targets, kCacheLine));
  char* memory = nullptr;
  TRY(call.scratch(bytes * call.workers().count(), memory));
  call.workers().run(ceil_div(rows, block), [&](int64_t task, int worker) {
    auto* walker = reinterpret_cast<Walker<T>*>(memory + worker * bytes);
    T* scores = reinterpret_cast<T*>(walker + 1);
    auto* keys = reinterpret_cast<Forest<T>::Key*>(scores + block * targets);
    // There is a key even without a column, since leaves read one.
    bool* reached = reinterpret_cast<bool*>(keys + block * columns + 1);
    zero_bytes(scores, bytes - sizeof(Walker<T>));
    const int64_t first = task * block;
    const int64_t count = min(block, rows - first);
    auto* key = keys;
    for (int64_t row = first; row < first + count; ++row) {
      for (const int64_t feature : forest.features) *key++ = Forest<T>::key_of(x[row * width + feature]);
    }
    walker->score(forest, keys, count, Pacer(call.workers()), scores, reached);
    for (int64_t row = first; row < first + count; ++row, scores += targets, reached += targets)
      take(row, scores, reached);
  });
  return {};
}

template Status plant(const Setup&, Region&, const Trees&, Forest<float>&);
template Status plant(const Setup&, Region&, const Trees&, Forest<double>&);
template Status predict(Call&, const Forest<float>&, const float*, TakeScores<float>);
template Status predict(Call&, const Forest<double>&, const double*, TakeScores<double>);

}  // namespace whittle
