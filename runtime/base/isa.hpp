// Instruction sets: which this build has, and which this CPU runs.
#pragma once

#include "base/status.hpp"
#include "whittle_isa.h"

namespace whittle {

// The rows of the table in cmake/InstructionSets.cmake.
#define WHITTLE_NAME(name, built, features) name,
enum class Isa : uint8_t { WHITTLE_ISAS(WHITTLE_NAME) };
#undef WHITTLE_NAME

const char* name_of(Isa isa);

// Picks the fastest instruction set that is built in, supported by the CPU, and named in `allowed` (a
// comma-separated list, or null for all).
Status choose_isa(const char* allowed, Isa& isa);

}  // namespace whittle
