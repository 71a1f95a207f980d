// Lets a long loop within one task notice a timeout or a cancellation.
#pragma once

#include "base/thread_pool.hpp"

namespace whittle {

// Reading the clock costs more than a step of most loops, so this reads it only after some work is done. A
// kernel that is told to stop may return anything, since its node then fails.
class Pacer {
 public:
  explicit Pacer(Workers workers) : workers_(workers) {}

  // `work` is about the number of elements touched since the last call. Once true, it stays true.
  bool stop(int64_t work = 1) {
    credit_ -= work;
    if (credit_ > 0) return false;
    if (workers_.stopping()) return true;
    credit_ = kWorkBetweenChecks;
    return false;
  }

 private:
  static constexpr int64_t kWorkBetweenChecks = 16384;

  Workers workers_;
  int64_t credit_ = kWorkBetweenChecks;
};

}  // namespace whittle
