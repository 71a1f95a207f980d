// The loop that both attention operators run: weights(query * key) * value for each head, a block of queries
// at a time, so that a block's scores are made, weighed and used while they are in the cache.
#pragma once

#include "ops/framework/call.hpp"
#include "ops/shared/multiplier.hpp"

namespace whittle {

// Rows of a matrix. The elements of a row are next to each other.
template <class T>
struct Rows {
  T* first;
  int64_t stride;
};

struct AttentionSizes {
  int64_t heads;
  // The number of neighbouring heads that share their keys and values.
  int64_t group;
  int64_t queries;
  int64_t keys;
  // `depth` is the length of a query or a key, and `width` is the length of a value.
  int64_t depth;
  int64_t width;
  // The scratch memory that the operator wants: for each query of a block, and for the block as a whole.
  int64_t spare_per_query = 0;
  int64_t spare = 0;
};

// Some queries of one head.
template <class T>
struct QueryBlock {
  int64_t head;
  int64_t first;
  int64_t rows;
  T* spare;
};

// `steps` says what differs between the operators:
//
//   pack(group, keys, values)   packs the keys and the values of a group of heads
//   queries(block)              the Rows of its queries
//   weigh(block, scores)        turns its products with the keys into weights, in place
//   results(block)              the Rows that its results go to
template <class T, class Steps>
Status attend(Call& call, const Multiplier<T>& multiplier, const AttentionSizes& sizes, const Steps& steps) {
  // Blocks are sized so that their scores stay in the L2 cache.
  constexpr int64_t kMostScores = 65536;
  constexpr int64_t kFewestQueries = 24;
  const Workers workers = call.workers();
  const int64_t keys = sizes.keys;
  const int64_t groups = sizes.heads / sizes.group;
  const int64_t packed_keys = multiplier.packed_size(sizes.depth, keys);
  const int64_t packed_size = packed_keys + multiplier.packed_size(keys, sizes.width);
  const int64_t blocks = ceil_div(sizes.queries, max(kMostScores / max(keys, 1), kFewestQueries));
  const int64_t block_rows = round_up(ceil_div(sizes.queries, blocks), multiplier.tile_rows());
  const int64_t held_rows = min(block_rows, sizes.queries);
  const int64_t scratch_size = round_up(held_rows * (keys + sizes.spare_per_query) + sizes.spare, 16);
  // If only one task uses a group's keys, it packs them itself, and finds them in its own core's cache.
  const bool packs_first = blocks > 1 || sizes.group > 1;
  TRY((Shape{groups, packed_size}).check());
  T* packed = nullptr;
  T* scratch = nullptr;
  TRY(call.scratch((packs_first ? groups : workers.count()) * packed_size, packed));
  TRY(call.scratch(workers.count() * scratch_size, scratch));
  const auto pack = [&](int64_t group, T* to) { steps.pack(group, to, to + packed_keys); };
  if (packs_first)
    workers.run(groups, [&](int64_t group, int) { pack(group, packed + group * packed_size); });

  workers.run(sizes.heads * blocks, [&](int64_t task, int worker) {
    T* scores = scratch + worker * scratch_size;
    const int64_t first = task % blocks * block_rows;
    const QueryBlock<T> block{task / blocks, first, min(block_rows, sizes.queries - first),
                              scores + held_rows * keys};
    if (block.rows <= 0) return;
    T* right = packed + (packs_first ? block.head / sizes.group : worker) * packed_size;
    if (!packs_first) pack(block.head, right);
    const Rows<const T> queries = steps.queries(block);
    multiplier.multiply(workers.alone(),
                        {block.rows, keys, sizes.depth, queries.first, queries.stride, right, scores, keys});
    steps.weigh(block, scores);
    const Rows<T> results = steps.results(block);
    multiplier.multiply(workers.alone(), {block.rows, sizes.width, keys, scores, keys, right + packed_keys,
                                          results.first, results.stride});
  });
  return {};
}

}  // namespace whittle
