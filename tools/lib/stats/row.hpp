// One row of a stats file. The collector, cc-annotate and the commands all write theirs with this.
#pragma once

#include <string>
#include <string_view>

#include "stats/stats.hpp"

namespace tools::stats {

constexpr std::string_view kHeader = "domain,name,min,max,avg,total,count\n";
// A row of this domain marks a file as guarded: each field that a spreadsheet would evaluate as a formula has
// an apostrophe before it.
constexpr std::string_view kGuardDomain = "cc.guarded";

// The row with its line end, preceded by a kGuardDomain row if one of its fields needs a guard.
std::string row_text(std::string_view domain, std::string_view name, const Timing& timing);

// Removes the guarding apostrophe from a field of a guarded file.
std::string without_guard(std::string_view field);

// A name that readers accept. It is not empty, and if it was not UTF-8, its bytes above 127 are written as
// \xE9.
std::string usable_name(std::string_view name);
// Turns the escapes of usable_name() back into bytes.
std::string original_name(std::string_view name);

}  // namespace tools::stats
