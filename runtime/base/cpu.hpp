// Instruction sets: which this build has, and which this CPU runs.
#pragma once

#include "base/status.hpp"

namespace whittle {

// From slowest to fastest. The baseline runs on every CPU of the architecture.
enum class Isa : uint8_t { baseline, avx2, avx512 };

const char* name_of(Isa isa);

// The fastest one that is built in, supported by the CPU, and named in `allowed` (a comma-separated list, or
// null for all).
Status choose_isa(const char* allowed, Isa& isa);

}  // namespace whittle
