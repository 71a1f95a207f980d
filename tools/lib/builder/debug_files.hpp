#pragma once

#include "builder/build_folder.hpp"

namespace tools::build {

// Finds the unstripped original of each installed library and program by its build id, and puts its symbols
// into the package's lib/debug/.
void add_debug_files(const Built& built);

}  // namespace tools::build
