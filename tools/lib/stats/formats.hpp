// The two formats that hold stats. `file` is only for messages.
#pragma once

#include <string>
#include <string_view>

#include "stats/stats.hpp"

namespace tools::stats {

Stats parse_csv(std::string_view text, const std::string& file, const Warn& warn);

Stats parse_manifest(std::string_view text, const std::string& file);

}  // namespace tools::stats
