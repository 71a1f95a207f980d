// Proof that a command used a package. That libwhittle.so was loaded proves nothing, since we preload it.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "package/package.hpp"
#include "runner/trace.hpp"

namespace tools {

// Makes the process and its children tell a log in `scratch` what they load and link with.
void add_witness(const Package& package, Process& process, const fs::path& scratch);

struct Evidence {
  std::set<fs::path> binaries;  // of the package, that were started or loaded
  // Nothing if it used the package and no other copy of its libraries.
  std::optional<std::string> objection;
};

Evidence gather_evidence(const Package& package, const Trace& trace, const fs::path& scratch);

}  // namespace tools
