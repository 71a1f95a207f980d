// What the CPU can do.
#pragma once

#include <cstdint>

namespace whittle::platform {

// Named as in the compiler's -m options, which is how cmake/InstructionSets.cmake lists them.
enum class CpuFeature : uint8_t {
  fma,
  f16c,
  bmi,
  bmi2,
  avx2,
  sha,
  avxvnni,
  avx512f,
  avx512dq,
  avx512cd,
  avx512bw,
  avx512vl,
  avx512vnni,
  dotprod,
  i8mm
};

constexpr uint32_t bit_of(CpuFeature feature) { return uint32_t{1} << static_cast<int>(feature); }

// Returns a mask of the features that the CPU has and the operating system has turned on.
uint32_t cpu_features();

}  // namespace whittle::platform
