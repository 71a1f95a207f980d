// __builtin_cpu_supports would add a static constructor and 4 KB.
#include "platform/cpu.hpp"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__APPLE__)
#include <sys/sysctl.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace whittle::platform {

#if defined(__x86_64__)
uint32_t cpu_features() {
  // Where CPUID reports each CpuFeature: a bit of one of the four words in `reported`.
  enum : uint8_t { kLeaf1Ecx = 0, kLeaf7Ebx = 32, kLeaf7Ecx = 64, kSubleaf1Eax = 96 };
  static constexpr uint8_t kPositions[] = {kLeaf1Ecx + 12, kLeaf1Ecx + 29, kLeaf7Ebx + 3,    kLeaf7Ebx + 8,
                                           kLeaf7Ebx + 5,  kLeaf7Ebx + 29, kSubleaf1Eax + 4, kLeaf7Ebx + 16,
                                           kLeaf7Ebx + 17, kLeaf7Ebx + 28, kLeaf7Ebx + 30,   kLeaf7Ebx + 31,
                                           kLeaf7Ecx + 11};
  // The registers that the operating system has to save when it switches threads.
  constexpr unsigned kAvxState = 0x06;
  constexpr unsigned kAvx512State = 0xE6;
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
  __cpuid(1, eax, ebx, ecx, edx);
  const unsigned first_leaf = ecx;
  if ((first_leaf & bit_OSXSAVE) == 0 || (first_leaf & bit_AVX) == 0) return 0;
  unsigned saved = 0;
  __asm__("xgetbv" : "=a"(saved), "=d"(edx) : "c"(0));
  if ((saved & kAvxState) != kAvxState || __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) == 0) return 0;

  unsigned reported[] = {first_leaf, ebx, ecx, 0};
  // EAX holds the number of the last subleaf.
  if (eax >= 1) __cpuid_count(7, 1, reported[3], ebx, ecx, edx);
  uint32_t features = 0;
  for (unsigned feature = 0; feature < sizeof(kPositions); ++feature)
    features |= (reported[kPositions[feature] / 32] >> kPositions[feature] % 32 & 1) << feature;
  return (saved & kAvx512State) == kAvx512State ? features : features & (bit_of(CpuFeature::avx512f) - 1);
}
#elif defined(__aarch64__) && defined(__APPLE__)
uint32_t cpu_features() {
  const auto bit_if = [](const char* name, CpuFeature feature) {
    int present = 0;
    size_t size = sizeof(present);
    return sysctlbyname(name, &present, &size, nullptr, 0) == 0 && present != 0 ? bit_of(feature) : 0;
  };
  return bit_if("hw.optional.arm.FEAT_DotProd", CpuFeature::dotprod) |
         bit_if("hw.optional.arm.FEAT_I8MM", CpuFeature::i8mm);
}
#elif defined(__aarch64__)
uint32_t cpu_features() {
  // HWCAP_ASIMDDP and HWCAP2_I8MM, which older headers lack.
  constexpr unsigned kDotProduct = 1U << 20;
  constexpr unsigned kMatrixProduct = 1U << 13;
  return ((getauxval(AT_HWCAP) & kDotProduct) != 0 ? bit_of(CpuFeature::dotprod) : 0) |
         ((getauxval(AT_HWCAP2) & kMatrixProduct) != 0 ? bit_of(CpuFeature::i8mm) : 0);
}
#else
uint32_t cpu_features() { return 0; }
#endif

}  // namespace whittle::platform
