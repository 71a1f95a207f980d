#include "kernels/forest.hpp"

namespace whittle {
namespace {

// The walks whose steps alternate in the code. A CPU does not look far enough ahead to overlap more than two
// or three by itself.
constexpr int kAbreast = 8;
static_assert(kForestWalks % kAbreast == 0);

}  // namespace

template <class T>
int64_t advance_walks(const typename Forest<T>::Split* splits, const typename Forest<T>::Key* keys,
                      Span<ForestWalk> all, typename Forest<T>::Key* leaves) {
  // More steps at a time would spend less on sorting the walks out, and more on those that wait at a leaf.
  constexpr int kSteps = 4;
  // The last group is filled up with copies.
  for (size_t at = all.size(); at % kAbreast != 0; ++at) all.begin()[at] = all[0];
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

template int64_t advance_walks<float>(const Forest<float>::Split*, const uint32_t*, Span<ForestWalk>,
                                      uint32_t*);
template int64_t advance_walks<double>(const Forest<double>::Split*, const uint64_t*, Span<ForestWalk>,
                                       uint64_t*);

}  // namespace whittle
