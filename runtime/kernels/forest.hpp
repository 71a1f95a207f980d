// Walks rows through an ensemble of decision trees.
//
// Which way a row goes at a split is close to random, so a branch instruction there is often mispredicted,
// and a step has to wait for the one before it. This kernel has no such branch, and takes many walks in
// turns, so that the CPU overlaps them: a row through hundreds of trees, or dozens of rows through a few.
//
// Numbers are first turned into unsigned keys of the same order, with 0 for NaN. Every kind of test is then
// one question: is the key in this range?
#pragma once

#include "base/basics.hpp"

namespace whittle {

// The values are the numbers that TreeEnsemble's attribute uses.
enum class Aggregate : uint8_t { average, sum, min, max };

template <class T>
struct Forest {
  using Key = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  static constexpr Key kAllKeys = ~Key{0};

  // A key in [low, low + span] leads to the split `next`, and any other to the one after it. A leaf is a
  // split that takes all keys and leads to itself. Its `low` holds its weight, or the index of its first
  // Weight.
  struct Split {
    Key low;
    Key span;
    uint32_t column;
    uint32_t next;
  };
  struct Weight {
    T value;
    uint32_t target;
    // The leaf's next weight. Entry 0 is none.
    uint32_t next;
  };

  // No number has the key 1, or kAllKeys - 1.
  WHITTLE_INLINE static Key key_of(T number) {
    constexpr Key kSign = ~(kAllKeys >> 1);
    // Adding zero turns -0 into 0.
    const auto bits = __builtin_bit_cast(Key, number + T{0});
    const Key flipped = bits ^ (kSign | (Key{0} - (bits >> (8 * sizeof(Key) - 1))));
    return __builtin_isnan(number) ? 0 : flipped;
  }

  // The roots come first.
  const Split* splits;
  int64_t trees;
  // The feature that each column of keys is made from, ascending.
  Ints features;
  // Null if there is one target and its weights are added, so that each leaf can hold its own.
  const Weight* weights;
  int64_t targets;
  Aggregate aggregate;
};

// The most walks that take turns. They and their trees then fit the first-level cache.
inline constexpr int64_t kForestWalks = 1024;

// The most keys of all rows that are scored together, unless there is only one row.
inline constexpr int64_t kForestKeys = int64_t{1} << 16;

// One row's way through one tree.
struct ForestWalk {
  uint32_t place;
  // Where its leaf is to be noted.
  uint16_t slot;
  uint16_t first_key;
};

// Takes each walk a few steps further. One that has reached a leaf writes the leaf's `low` to its slot of
// `leaves`. The others move to the front of `all`, whose array has room for kForestWalks, and their number is
// returned.
template <class T>
int64_t advance_walks(const typename Forest<T>::Split* splits, const typename Forest<T>::Key* keys,
                      Span<ForestWalk> all, typename Forest<T>::Key* leaves);

}  // namespace whittle
