// What a report of cc-verify says about the package that is being gated.
#pragma once

#include "size/verdicts.hpp"

namespace tools::size {

// The checks in a report of `cc-verify --json` or `cc-build --json`. If the report is not about the very
// bytes that are gated, one failed check says so instead. Throws Error.
std::vector<Verdict> judge_verification(const Subject& subject, const std::filesystem::path& file);

}  // namespace tools::size
