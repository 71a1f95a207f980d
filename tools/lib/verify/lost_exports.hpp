// A function is bound when it is first called. So a command can pass although a plug-in that it loaded
// imports one that the package no longer exports.
#pragma once

#include "package/package.hpp"
#include "runner/trace.hpp"

namespace tools {

// One sentence for each of the user's own files that the traced command loaded, and that has such an import.
std::vector<std::string> imports_that_are_lost(const Package& package, const Package& reference,
                                               const Trace& trace);

}  // namespace tools
