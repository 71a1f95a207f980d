#include "kernels/forest.hpp"

namespace whittle {
namespace {

// The walks whose steps alternate in the code. A CPU does not look far enough ahead to overlap more than two
// or three by itself.
constexpr int kAbreast = 8;
static_assert(kForestWalks % kAbreast == 0);

// Takes each walk a few steps further, and keeps those that have not reached a leaf. Returns their number.
// More steps at a time would spend less on this bookkeeping, and more on walks that wait at a leaf.
template <class T>
int64_t advance(const typename Forest<T>::Split* splits, const ForestScratch<T>& scratch, int64_t count) {
  constexpr int kSteps = 4;
  const auto* const keys = scratch.keys;
  auto* const leaves = scratch.leaves;
  const Span<ForestWalk> all(scratch.walks, count);
  // The last group is filled up with copies.
  for (size_t at = count; at % kAbreast != 0; ++at) all.begin()[at] = all[0];
  for (ForestWalk* walks = all.begin(); walks < all.end(); walks += kAbreast) {
    size_t places[kAbreast];
#pragma GCC unroll 8
    for (int at = 0; at < kAbreast; ++at) places[at] = walks[at].place;
#pragma GCC unroll 1
    for (int step = 0; step < kSteps; ++step) {
#pragma GCC unroll 8
      for (int at = 0; at < kAbreast; ++at) {
        const auto& split = splits[places[at]];
        const auto key = keys[size_t{walks[at].first_key} + split.column];
        places[at] = split.next + static_cast<uint32_t>(key - split.low > split.span);
      }
    }
#pragma GCC unroll 8
    for (int at = 0; at < kAbreast; ++at) walks[at].place = static_cast<uint32_t>(places[at]);
  }
  ForestWalk* kept = all.begin();
  for (const ForestWalk walk : all) {
    const auto& split = splits[walk.place];
    // Both are written in any case, since a branch here would be as hard to predict as one in the trees.
    leaves[walk.slot] = split.low;
    *kept = walk;
    kept += static_cast<int>(split.span != Forest<T>::kAllKeys);
  }
  return kept - all.begin();
}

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

}  // namespace

template <class T>
void score_rows(const Forest<T>& forest, const T* x, int64_t rows, int64_t width,
                const ForestScratch<T>& scratch, FunctionRef<bool(int64_t)> stop, T* scores, bool* reached) {
  auto* key = scratch.keys;
  *key = 0;
  for (int64_t row = 0; row < rows; ++row) {
    for (const int64_t feature : forest.features) *key++ = Forest<T>::key_of(x[row * width + feature]);
  }
  const int64_t trees_at_once = kForestWalks / rows;
  for (int64_t first = 0; first < forest.trees; first += trees_at_once) {
    const auto trees = static_cast<uint32_t>(min(trees_at_once, forest.trees - first));
    uint32_t slot = 0;
    for (int64_t row = 0; row < rows; ++row) {
      const auto first_key = static_cast<uint16_t>(row * forest.features.size());
      for (uint32_t tree = 0; tree < trees; ++tree, ++slot)
        scratch.walks[slot] = {static_cast<uint32_t>(first) + tree, static_cast<uint16_t>(slot), first_key};
    }
    for (int64_t count = slot; count != 0; count = advance(forest.splits, scratch, count)) {
      if (stop(count)) return;
    }
    for (int64_t row = 0; row < rows; ++row) {
      const Span leaves(scratch.leaves + row * trees, trees);
      if (forest.weights == nullptr) {
        T sum = scores[row];
        for (const auto leaf : leaves) sum += __builtin_bit_cast(T, leaf);
        scores[row] = sum;
        continue;
      }
      const int64_t start = row * forest.targets;
      int64_t work = 0;
      for (const auto leaf : leaves) work += add_weights(forest, leaf, scores + start, reached + start);
      if (stop(work)) return;
    }
  }
}

template void score_rows(const Forest<float>&, const float*, int64_t, int64_t, const ForestScratch<float>&,
                         FunctionRef<bool(int64_t)>, float*, bool*);
template void score_rows(const Forest<double>&, const double*, int64_t, int64_t, const ForestScratch<double>&,
                         FunctionRef<bool(int64_t)>, double*, bool*);

}  // namespace whittle
