#pragma once

#include <string>

#include "stats/stats.hpp"

namespace tools::codegen {

// A C string literal, with its quotes.
std::string c_string(const std::string& text);

// The text of cc_gates/DOMAIN.h. It depends on the names of the domain's gates and on nothing else.
std::string header_text(const std::string& domain, const stats::Stats& kept);

}  // namespace tools::codegen
