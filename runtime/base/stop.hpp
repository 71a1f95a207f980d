// Tells whether a run should end early, after a cancellation or a timeout. A stop is never withdrawn.
#pragma once

#include "base/status.hpp"

namespace whittle {

class Stop {
 public:
  // `cancellations` counts the calls of whittle_session_cancel(). A timeout of 0 is none.
  Stop(const uint32_t& cancellations, uint64_t timeout_ms);

  bool requested() const;
  Status check() const;

 private:
  bool cancelled() const {
    return __atomic_load_n(&cancellations_, __ATOMIC_RELAXED) != cancellations_before_;
  }

  const uint32_t& cancellations_;
  uint32_t cancellations_before_;
  uint64_t timeout_ms_;
  uint64_t start_ms_;
};

}  // namespace whittle
