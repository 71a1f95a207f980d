// Finds code in a package that open_package() does not list, so that a size check cannot silently miss it.
#pragma once

#include "package/package.hpp"

namespace tools::size {

// Throws Error if the package has a program or library in another format than ELF, or a broken link where
// one would be.
void check_nothing_unseen(const Package& package);

}  // namespace tools::size
