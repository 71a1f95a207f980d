// Tells whether a run should end early, after a cancellation or a timeout. A stop is never withdrawn.
#pragma once

#include "base/status.hpp"

namespace whittle {

class Stop {
 public:
  // `cancellations` counts the calls of whittle_session_cancel(). A timeout of 0 is none. `flag` is null, or
  // the caller's way to stop just this run.
  Stop(const uint32_t& cancellations, uint64_t timeout_ms, const int* flag);

  bool requested() const;
  Status check() const;

 private:
  bool cancelled() const;

  const uint32_t& cancellations_;
  uint32_t cancellations_before_;
  uint64_t timeout_ms_;
  uint64_t start_ms_;
  const int* flag_;
  // The caller may clear its flag again, but work has been skipped by then.
  mutable bool saw_flag_ = false;
};

}  // namespace whittle
