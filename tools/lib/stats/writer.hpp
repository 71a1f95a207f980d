#pragma once

#include <string>

#include "stats/stats.hpp"

namespace tools::stats {

// A whole stats file, with its rows sorted.
std::string csv_text(const Stats& stats);

}  // namespace tools::stats
