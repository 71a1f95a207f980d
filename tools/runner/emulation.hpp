#pragma once

#include <string>
#include <vector>

#include "package/package.hpp"

namespace tools {

// How to start a cc-runner that can load the package's library. For another architecture, that is the
// toolchain's emulator and a runner that is cross-compiled once and cached. Throws Error.
std::vector<std::string> runner_command(const Package& package);

}  // namespace tools
