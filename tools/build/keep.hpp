// --keep, for a project whose gates are written by hand.
#pragma once

#include "package/gates.hpp"
#include "package/package.hpp"

namespace tools::build {

// The gates of the instrumented build that the patterns match, with those that the project's gate-needs.txt
// says they need. Throws Error for a pattern that matches nothing.
Gates kept_gates(const std::vector<std::string>& patterns, const Package& instrumented,
                 const std::filesystem::path& source);

}  // namespace tools::build
