#pragma once

#include <cfenv>

namespace whittle::platform {

// While it lives, this thread rounds to nearest, keeps subnormal numbers and traps on nothing, whatever the
// host chose. Threads that start meanwhile inherit that for good. The host's mode and flags then come back.
class StandardFloatMode {
 public:
  StandardFloatMode() {
    std::fegetenv(&host_);
#if defined(__aarch64__)
    // FE_DFL_ENV would keep the bits for default NaNs and for the other format of halves.
    __asm__ volatile("msr fpcr, xzr" ::: "memory");
#else
    std::fesetenv(FE_DFL_ENV);
#endif
  }
  ~StandardFloatMode() { std::fesetenv(&host_); }
  StandardFloatMode(const StandardFloatMode&) = delete;
  StandardFloatMode& operator=(const StandardFloatMode&) = delete;

 private:
  std::fenv_t host_;
};

}  // namespace whittle::platform
