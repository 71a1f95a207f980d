// Formats a difference as text or as JSON.
#pragma once

#include "compare/compare.hpp"
#include "support/report.hpp"

namespace tools {

// One line, or three for differing values.
std::string difference_text(const Difference& difference);

Json difference_json(const Difference& difference);
Json tolerance_json(const Tolerance& tolerance);

}  // namespace tools
