// cc-verify -- COMMAND: a program with the package against the same program with the full build.
#pragma once

#include "package/package.hpp"
#include "verify/check.hpp"

namespace tools {

// Runs the command in the working folder with each subject, and with the full build last, so that the files
// which stay are its. The tolerance applies to .npy and .npz files.
Checks verify_command(const Subjects& subjects, const Package& reference,
                      const std::vector<std::string>& command, const std::optional<Tolerance>& tolerance);

}  // namespace tools
