// cc-annotate --check: lists and checks the gates of a project that has its own.
#pragma once

#include "annotate/annotate.hpp"

namespace tools::annotate {

// Prints the report and returns the exit status.
int check_gates(const Options& options, bool json);

}  // namespace tools::annotate
