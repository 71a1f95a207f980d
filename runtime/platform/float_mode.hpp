#pragma once

#include <cfenv>
#include <cstdint>

namespace whittle::platform {

// While this object lives, the thread rounds to nearest, keeps subnormal numbers and traps on nothing,
// whatever the host program chose. Threads that it starts meanwhile keep that mode permanently. The
// destructor restores the host's mode and flags.
class StandardFloatMode {
 public:
#if defined(__x86_64__)
  // What fegetenv() and fesetenv() do, without libm. The x87 unit matters because the C
  // library takes its rounding mode from there.
  StandardFloatMode() {
    static constexpr uint16_t kX87Control = 0x37F;
    static constexpr uint32_t kSseControl = 0x1F80;
    __asm__ volatile("fnstenv %0; stmxcsr %1; fldcw %2; ldmxcsr %3"
                     : "=m"(x87_), "=m"(sse_)
                     : "m"(kX87Control), "m"(kSseControl)
                     : "memory");
  }
  ~StandardFloatMode() { __asm__ volatile("fldenv %0; ldmxcsr %1" : : "m"(x87_), "m"(sse_) : "memory"); }
#elif defined(__wasm__)
  // WebAssembly has no other mode.
  StandardFloatMode() {}
#else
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
#endif
  StandardFloatMode(const StandardFloatMode&) = delete;
  StandardFloatMode& operator=(const StandardFloatMode&) = delete;

 private:
#if defined(__x86_64__)
  uint32_t x87_[7];
  uint32_t sse_;
#elif !defined(__wasm__)
  std::fenv_t host_;
#endif
};

}  // namespace whittle::platform
