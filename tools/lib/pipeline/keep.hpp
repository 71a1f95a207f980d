// --keep, for a project whose gates are written by hand.
#pragma once

#include "package/gates.hpp"
#include "package/package.hpp"

namespace tools::build {

// The gates of the instrumented build that the patterns match, with those that its needs.json
// says they bring along. Throws Error for a pattern that matches nothing.
Gates kept_gates(const std::vector<std::string>& patterns, const Package& instrumented);

Gates all_gates(const Package& instrumented);

}  // namespace tools::build
