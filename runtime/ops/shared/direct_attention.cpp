#include "ops/shared/direct_attention.hpp"

namespace whittle {
namespace {

// The keys or values that all of a task's queries use before going on. They stay in the L1 cache.
constexpr int64_t kStretchRows = 32;
constexpr int64_t kMostHeadsInTask = 8;

}  // namespace

Status DirectAttention::run(Call& call, const AttentionSizes& sizes, FunctionRef<StoredHeads(int64_t)> stored,
                            FunctionRef<Rows<const float>(const QueryBlock<float>&)> queries,
                            FunctionRef<void(const QueryBlock<float>&, float*)> weigh,
                            FunctionRef<Rows<float>(const QueryBlock<float>&)> results) const {
  const Workers workers = call.workers();
  const int64_t groups = sizes.heads / sizes.group;
  // A group is split only if threads would be idle otherwise. That does not change any query's sums.
  const int64_t most_heads = min(groups >= workers.count() ? sizes.group : 1, kMostHeadsInTask);
  const int64_t parts = ceil_div(sizes.group, most_heads);
  const int64_t head_size = sizes.queries * (sizes.keys + sizes.spare_per_query) + sizes.spare;
  const int64_t wide_size = widen_ != nullptr ? kStretchRows * max(sizes.depth, sizes.width) : 0;
  const int64_t scratch_size = round_up(wide_size + most_heads * head_size, 16);
  float* scratch = nullptr;
  TRY(call.scratch(workers.count() * scratch_size, scratch));

  workers.run(groups * parts, [&](int64_t task, int worker) {
    const StoredHeads heads = stored(task / parts);
    const int64_t skipped = task % parts * most_heads;
    const int64_t head_count = min(most_heads, sizes.group - skipped);
    const int64_t lines = head_count * sizes.queries;
    float* wide = scratch + worker * scratch_size;
    const auto scores = [&](int64_t line) {
      return wide + wide_size + line / sizes.queries * head_size + line % sizes.queries * sizes.keys;
    };
    const auto block = [&](int64_t head) -> QueryBlock<float> {
      return {task / parts * sizes.group + skipped + head, 0, sizes.queries,
              scores(head * sizes.queries) + sizes.queries * sizes.keys};
    };
    // Each query requests its share of the next stretch, so that memory is kept busy all the time.
    const auto sweep = [&](Rows<const void> all, int64_t size,
                           FunctionRef<void(int64_t line, int64_t first, const CachedRows&)> use) {
      const int64_t row_bytes = all.stride * (widen_ != nullptr ? 2 : 4);
      const int64_t share = all.stride == size ? ceil_div(row_bytes, lines) : 0;
      for (int64_t first = heads.first; first < heads.end; first += kStretchRows) {
        const char* start = static_cast<const char*>(all.first) + first * row_bytes;
        CachedRows rows{reinterpret_cast<const float*>(start), all.stride,
                        min(kStretchRows, heads.end - first),  size,
                        start + kStretchRows * row_bytes,      share};
        if (widen_ != nullptr) {
          widen_(start, wide, rows.count * size, nullptr);
          rows.first = wide;
        }
        for (int64_t line = 0; line < lines; ++line, rows.ahead += kStretchRows * share)
          use(line, first, rows);
      }
    };

    const float* query_of[kMostHeadsInTask * kMostQueries];
    float* result_of[kMostHeadsInTask * kMostQueries];
    float* scores_of[kMostHeadsInTask * kMostQueries];
    for (int64_t head = 0, line = 0; head < head_count; ++head) {
      const Rows<const float> given = queries(block(head));
      const Rows<float> wanted = results(block(head));
      for (int64_t query = 0; query < sizes.queries; ++query, ++line) {
        query_of[line] = given.first + query * given.stride;
        result_of[line] = wanted.first + query * wanted.stride;
        scores_of[line] = scores(line);
        zero_bytes(result_of[line], sizes.width * sizeof(float));
      }
    }
    sweep(heads.keys, sizes.depth, [&](int64_t line, int64_t first, const CachedRows& keys) {
      score_(query_of[line], keys, scores_of[line] + first);
    });
    for (int64_t head = 0; head < head_count; ++head) weigh(block(head), scores(head * sizes.queries));
    sweep(heads.values, sizes.width, [&](int64_t line, int64_t first, const CachedRows& values) {
      mix_(scores_of[line] + first, values, result_of[line]);
    });
  });
  return {};
}

}  // namespace whittle
