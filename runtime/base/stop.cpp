#include "base/stop.hpp"

#include <cinttypes>

#include "platform/system.hpp"

namespace whittle {

Stop::Stop(const uint32_t& cancellations, uint64_t timeout_ms, const int* flag)
    : cancellations_(cancellations),
      cancellations_before_(__atomic_load_n(&cancellations, __ATOMIC_RELAXED)),
      timeout_ms_(timeout_ms),
      start_ms_(timeout_ms != 0 ? platform::steady_milliseconds() : 0),
      flag_(flag) {}

bool Stop::cancelled() const {
  if (flag_ != nullptr && __atomic_load_n(flag_, __ATOMIC_RELAXED) != 0)
    __atomic_store_n(&saw_flag_, true, __ATOMIC_RELAXED);
  return __atomic_load_n(&saw_flag_, __ATOMIC_RELAXED) ||
         __atomic_load_n(&cancellations_, __ATOMIC_RELAXED) != cancellations_before_;
}

bool Stop::requested() const {
  return cancelled() || (timeout_ms_ != 0 && platform::steady_milliseconds() - start_ms_ > timeout_ms_);
}

Status Stop::check() const {
  if (!requested()) return {};
  return fail(Code::cancelled,
              cancelled() ? "the run was cancelled" : "the run took longer than timeout_ms=%" PRIu64,
              timeout_ms_);
}

}  // namespace whittle
