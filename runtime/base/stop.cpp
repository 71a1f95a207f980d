#include "base/stop.hpp"

#include <cinttypes>
#include <ctime>

namespace whittle {
namespace {

uint64_t now_ms() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<uint64_t>(now.tv_sec) * 1000 + now.tv_nsec / 1'000'000;
}

}  // namespace

Stop::Stop(const uint32_t& cancellations, uint64_t timeout_ms)
    : cancellations_(cancellations),
      cancellations_before_(__atomic_load_n(&cancellations, __ATOMIC_RELAXED)),
      timeout_ms_(timeout_ms),
      start_ms_(timeout_ms != 0 ? now_ms() : 0) {}

bool Stop::requested() const {
  return cancelled() || (timeout_ms_ != 0 && now_ms() - start_ms_ > timeout_ms_);
}

Status Stop::check() const {
  if (!requested()) return {};
  return fail(Code::cancelled,
              cancelled() ? "the run was cancelled" : "the run took longer than timeout_ms=%" PRIu64,
              timeout_ms_);
}

}  // namespace whittle
