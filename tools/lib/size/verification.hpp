// Turns a verification report into verdicts about the package whose size is being checked.
#pragma once

#include "size/verdicts.hpp"

namespace tools::size {

// Returns the checks in a report of `cc-verify --json` or `cc-build --json`. If the report is not about
// exactly the files being measured, returns one failed check that says so. Throws Error.
std::vector<Verdict> judge_verification(const Subject& subject, const std::filesystem::path& file);

}  // namespace tools::size
