// Each instruction set has kernels of its own, so each is verified.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "package/package.hpp"
#include "verify/check.hpp"

namespace tools {

// The instruction sets that the package has kernels for. Empty without a manifest.
std::vector<std::string> sets_with_kernels(const Package& package);
// Those of them that $WHITTLE_ISA allows.
std::vector<std::string> instruction_sets(const Package& package);

// Thrown by a verification that finds that the CPU lacks its instruction set.
struct UnsupportedCpu {
  std::string message;
};

// Calls `verify` for each instruction set, or once with "" if they are unknown. Those that the CPU lacks are
// skipped. Throws Error with the status kInconclusive if that leaves none.
Checks for_each_instruction_set(const Package& package,
                                const std::function<Checks(const std::string& isa)>& verify);

// The instruction set that the package's runtime picks on this CPU. Throws Error as above.
std::string best_instruction_set(const Package& package, const std::filesystem::path& scratch);

}  // namespace tools
