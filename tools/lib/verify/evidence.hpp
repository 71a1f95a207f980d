// Proof that a command used a package. That libwhittle.so was loaded proves nothing, since we preload it.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "package/package.hpp"
#include "runner/trace.hpp"

namespace tools {

// Loads the witness (witness.c) into the process and its children. It logs to a file in `scratch` which
// libraries they load and link with.
void add_witness(const Package& package, Process& process, const fs::path& scratch);

struct Evidence {
  std::vector<std::string> missing_gates;  // which it needed, even if it went on without them
  std::set<fs::path> binaries;             // the package's binaries that were started or loaded
  // Why the run does not count. Unset if the command used the package and no other copy of its libraries.
  std::optional<std::string> objection;
  std::set<fs::path> other_onnxruntimes{};  // files by that name which were loaded and are not the package's
  std::vector<std::string> remarks{};
};

Evidence gather_evidence(const Package& package, const Trace& trace, const fs::path& scratch);

}  // namespace tools
