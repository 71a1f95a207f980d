#include "base/stop.hpp"

#include <cinttypes>

#include "platform/system.hpp"

namespace whittle {

Stop::Stop(const uint32_t& cancellations, uint64_t timeout_ms)
    : cancellations_(cancellations),
      cancellations_before_(__atomic_load_n(&cancellations, __ATOMIC_RELAXED)),
      timeout_ms_(timeout_ms),
      start_ms_(timeout_ms != 0 ? platform::steady_milliseconds() : 0) {}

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
