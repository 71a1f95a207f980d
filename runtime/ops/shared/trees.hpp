// What the three operators for ensembles of trees share: they describe their trees in one form, which is
// checked and laid out for kernels/forest.hpp at load, so that a run can walk it without checks.
#pragma once

#include "graph/features.hpp"
#include "kernels/forest.hpp"
#include "ops/framework/setup.hpp"

namespace whittle {

// The values before `leaf` are the numbers that TreeEnsemble's attribute uses.
enum class Test : uint8_t { less_or_equal, less, greater_or_equal, greater, equal, not_equal, leaf };

struct TreeNode {
  double threshold;
  int64_t feature;
  // The nodes to go to if the test fails ([0]) or holds ([1]). Several nodes may lead to the same one.
  uint32_t next[2];
  // Of a leaf: an index into Trees::weights.
  uint32_t first_weight;
  Test test;
  bool holds_for_nan;
};

// Whether a forest may have lists of weights. Boosted trees for one target or two classes do without them.
inline constexpr bool kWeightLists = CC_KEPT(features, "weight_lists");

// More nodes or weights than this would overflow the indices of a Forest.
inline constexpr size_t kMostTreeNodes = size_t{1} << 29;

// Every index in it must be in range.
struct Trees {
  Span<TreeNode> nodes;
  Span<const uint32_t> roots;
  // Entry 0 stands for no weight.
  Span<Forest<double>::Weight> weights;
  int64_t targets = 1;
  Aggregate aggregate = Aggregate::sum;
};

// The nodes are left changed. `scratch` need not outlive the call. May refuse the node.
template <class T>
Status plant(const Setup& op, Region& scratch, const Trees& trees, Forest<T>& forest);

// Takes the scores of a row, which it may change, and whether a leaf gave a weight to each.
template <class T>
using TakeScores = FunctionRef<void(int64_t row, T* scores, const bool* reached)>;

// Scores the rows of input 0, which `x` holds as T, on all threads. A score that no leaf names is 0.
template <class T>
Status predict(Call& call, const Forest<T>& forest, const T* x, TakeScores<T> take);

// Two numbers that order it, and a position that does not.
struct SortedId {
  int64_t major;
  int64_t minor;
  size_t position;
};
void sort_ids(Span<SortedId> ids);
// Null if there is none.
const SortedId* find_id(Span<const SortedId> sorted, int64_t major, int64_t minor);

// Reads a list of floats, or else a tensor of f16, f32 or f64. `values` stays as it is if there is neither.
Status read_reals(const Setup& op, Region& region, const char* list_name, const char* tensor_name,
                  Span<const double>& values);

}  // namespace whittle
