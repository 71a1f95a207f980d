// cc-verify -- COMMAND: compares a program's run with the package against its run with the full build.
#pragma once

#include "package/package.hpp"
#include "verify/check.hpp"

namespace tools {

// Runs the command in the working folder with each subject and then with the full build, so the files left
// behind are the full build's. The tolerance applies to .npy and .npz files. With `peer`, which is as
// for --peer, the first subject is also compared with the real onnxruntime.
Checks verify_command(const Subjects& subjects, const Package& reference,
                      const std::vector<std::string>& command, const std::optional<Tolerance>& tolerance,
                      const std::optional<std::string>& peer);

}  // namespace tools
