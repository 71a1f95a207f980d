#pragma once

#include "ops/framework/call.hpp"

namespace whittle {

// Calls `visit` for each row, on all threads. `work` is about the number of operations that a row takes.
inline void for_each_row(const Call& call, int64_t rows, int64_t work,
                         FunctionRef<void(int64_t row, int worker)> visit) {
  constexpr int64_t kWorkInTask = 1 << 16;
  const int64_t block = kWorkInTask / (work + 1) + 1;
  call.workers().run(ceil_div(rows, block), [&](int64_t task, int worker) {
    for (int64_t row = task * block; row < min((task + 1) * block, rows); ++row) visit(row, worker);
  });
}

}  // namespace whittle
