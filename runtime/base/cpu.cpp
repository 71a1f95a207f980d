#include "base/cpu.hpp"

#include <cstring>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "whittle_isa.h"

namespace whittle {
namespace {

constexpr int kIsaCount = 3;
constexpr char kNames[kIsaCount][9] = {"baseline", "avx2", "avx512"};
constexpr unsigned kBuilt = WHITTLE_HAS_BASELINE | WHITTLE_HAS_AVX2 << 1 | WHITTLE_HAS_AVX512 << 2;

// As a mask of Isa bits. __builtin_cpu_supports would add a static constructor and 4 KB.
unsigned supported() {
#if defined(__x86_64__)
  const auto all = [](unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; };
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
  __cpuid(1, eax, ebx, ecx, edx);
  if (!all(ecx, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C)) return 0b001;
  unsigned saved_state = 0;
  __asm__("xgetbv" : "=a"(saved_state), "=d"(edx) : "c"(0));
  if (__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) == 0) return 0b001;
  if (!all(saved_state, 0x06) || !all(ebx, bit_AVX2 | bit_BMI | bit_BMI2)) return 0b001;
  if (!all(saved_state, 0xE6) || !all(ebx, bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL)) {
    return 0b011;
  }
  return 0b111;
#else
  return 0b001;
#endif
}

Status parse_list(const char* list, unsigned& mask) {
  mask = 0;
  while (*list != '\0') {
    const size_t length = std::strcspn(list, ",");
    int isa = 0;
    while (isa < kIsaCount && (std::strncmp(kNames[isa], list, length) != 0 || kNames[isa][length] != '\0'))
      ++isa;
    if (isa == kIsaCount) {
      return fail(Code::invalid_argument, "unknown instruction set '%.*s': use baseline, avx2 or avx512",
                  static_cast<int>(length), list);
    }
    mask |= 1U << isa;
    list += length + (list[length] == ',' ? 1 : 0);
  }
  return {};
}

}  // namespace

const char* name_of(Isa isa) { return kNames[static_cast<int>(isa)]; }

Status choose_isa(const char* allowed, Isa& isa) {
  unsigned wanted = kBuilt;
  if (allowed != nullptr && *allowed != '\0') TRY(parse_list(allowed, wanted));
  if ((wanted & kBuilt) == 0) {
    return fail(Code::invalid_argument, "this library was built for " WHITTLE_ISA_LIST ", not for %s",
                allowed);
  }
  const unsigned usable = wanted & kBuilt & supported();
  if (usable == 0) {
    return fail(Code::unsupported_cpu,
                "this CPU does not support %s; use a package built with --isa baseline,avx2",
                kNames[__builtin_ctz(wanted & kBuilt)]);
  }
  isa = static_cast<Isa>(31 - __builtin_clz(usable));
  return {};
}

}  // namespace whittle
