// One row of a stats file. The collector, cc-annotate and the commands all write theirs with this.
#pragma once

#include <string>
#include <string_view>

#include "stats/stats.hpp"

namespace tools::stats {

constexpr std::string_view kHeader = "domain,name,min,max,avg,total,count\n";
// A file with a row of this domain has an apostrophe before each field that a spreadsheet would evaluate.
constexpr std::string_view kGuardDomain = "cc.guarded";

// With its line end, and after a row of kGuardDomain if it needs one.
std::string row_text(std::string_view domain, std::string_view name, const Timing& timing);

// For a field of a file that has guards.
std::string without_guard(std::string_view field);

// A name that readers accept. It is not empty, and if it was not UTF-8, its bytes above 127 are written as
// \xE9.
std::string usable_name(std::string_view name);
// Turns those back into bytes.
std::string original_name(std::string_view name);

}  // namespace tools::stats
