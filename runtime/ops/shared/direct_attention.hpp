// Attention for the few queries of one step of generation. Packing the keys and values would take longer than
// using them, so they are read where they lie, once for all the heads that share them.
#pragma once

#include "kernels/simd/attention.hpp"
#include "kernels/simd/rows.hpp"
#include "ops/shared/attention_blocks.hpp"

namespace whittle {

// The keys and values of a group of heads, in f32, or dense and in f16. Only the rows in [first, end) are
// read.
struct StoredHeads {
  Rows<const void> keys;
  Rows<const void> values;
  int64_t first;
  int64_t end;
};

class DirectAttention {
 public:
  static constexpr int64_t kMostQueries = 4;

  DirectAttention(Isa isa, bool f16)
      : score_(WHITTLE_SIMD(isa, AttentionKernels, score)),
        mix_(WHITTLE_SIMD(isa, AttentionKernels, mix)),
        widen_(f16 ? WHITTLE_SIMD(isa, RowKernels, from_f16) : nullptr) {}

  // Takes the steps of attend(), with `stored(group)`, which gives StoredHeads, in place of pack(). The
  // scores of the keys that are not read start out undefined.
  template <class Steps>
  Status attend(Call& call, const AttentionSizes& sizes, const Steps& steps) const {
    return run(
        call, sizes, [&](int64_t group) { return steps.stored(group); },
        [&](const QueryBlock<float>& block) { return steps.queries(block); },
        [&](const QueryBlock<float>& block, float* scores) { steps.weigh(block, scores); },
        [&](const QueryBlock<float>& block) { return steps.results(block); });
  }

 private:
  Status run(Call& call, const AttentionSizes& sizes, FunctionRef<StoredHeads(int64_t)> stored,
             FunctionRef<Rows<const float>(const QueryBlock<float>&)> queries,
             FunctionRef<void(const QueryBlock<float>&, float*)> weigh,
             FunctionRef<Rows<float>(const QueryBlock<float>&)> results) const;

  void (*score_)(const float* query, const CachedRows& keys, float* scores);
  void (*mix_)(const float* weights, const CachedRows& values, float* result);
  UnaryRow widen_;
};

}  // namespace whittle
