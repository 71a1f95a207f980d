// __builtin_cpu_supports would add a static constructor and 4 KB.
#include "platform/cpu.hpp"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace whittle::platform {

#if defined(__x86_64__)
uint32_t cpu_features() {
  // Where CPUID reports each CpuFeature: a bit of leaf 1's ECX or, from 32 on, of leaf 7's EBX.
  static constexpr uint8_t kPositions[] = {12,      29,      32 + 3,  32 + 8,  32 + 5, 32 + 29,
                                           32 + 16, 32 + 17, 32 + 28, 32 + 30, 32 + 31};
  // The registers that the operating system has to save when it switches threads.
  constexpr unsigned kAvxState = 0x06;
  constexpr unsigned kAvx512State = 0xE6;
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
  __cpuid(1, eax, ebx, ecx, edx);
  const uint64_t first_leaf = ecx;
  if ((first_leaf & bit_OSXSAVE) == 0 || (first_leaf & bit_AVX) == 0) return 0;
  unsigned saved = 0;
  __asm__("xgetbv" : "=a"(saved), "=d"(edx) : "c"(0));
  if ((saved & kAvxState) != kAvxState || __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) == 0) return 0;

  const uint64_t reported = first_leaf | uint64_t{ebx} << 32;
  uint32_t features = 0;
  for (unsigned feature = 0; feature < sizeof(kPositions); ++feature)
    features |= (reported >> kPositions[feature] & 1) << feature;
  return (saved & kAvx512State) == kAvx512State ? features : features & (bit_of(CpuFeature::avx512f) - 1);
}
#else
uint32_t cpu_features() { return 0; }
#endif

}  // namespace whittle::platform
