#pragma once

#include <cfenv>

namespace whittle::platform {

// While this object lives, the thread rounds to nearest, keeps subnormal numbers and traps on nothing,
// whatever the host program chose. Threads that it starts meanwhile keep that mode permanently. The
// destructor restores the host's mode and flags.
class StandardFloatMode {
 public:
  StandardFloatMode() {
    std::fegetenv(&host_);
#if defined(__aarch64__)
    // FE_DFL_ENV would not clear the FPCR bits for default NaNs and for the alternative half-precision
    // format.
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
