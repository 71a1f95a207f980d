// Works out which files a verdict covers, and detects a package that was only compared with itself.
#pragma once

#include "verify/check.hpp"

namespace tools {

// Whether the reference is the package under another name, or a copy of it that is not known as a full build.
bool is_itself(const Package& package, const Package& reference);

// Sorts the package's files, with their hashes from `before` the checks, into those that the verdict covers
// and the binaries that did not run. A file that has changed since then fails the verification.
void vouch(const Package& package, const FileHashes& before, Findings& findings);

}  // namespace tools
