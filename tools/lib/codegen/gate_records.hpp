#pragma once

#include <set>
#include <string_view>

#include "stats/stats.hpp"

namespace tools::codegen {

// The gates that an object file was compiled with, kept or not. The macros in cc/gates.h leave a record of
// each. Objects for link-time optimization hide them.
std::set<stats::Gate> gates_in_object(std::string_view bytes);

}  // namespace tools::codegen
