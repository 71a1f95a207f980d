// Picks one project's gates out of stats, which may also hold those of other projects in the same process.
#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "stats/stats.hpp"

namespace tools::codegen {

struct Project {
  stats::Source source;
  std::set<std::string> domains;
};

struct Selection {
  stats::Stats kept;
  // The gates that the project should have: the kept ones, plus those of domains that it no longer seems to
  // have.
  stats::Stats expected;
};

// Throws stats::Error, naming the cause, if no file has a gate of the project.
Selection select_gates(const Project& project, const std::vector<std::filesystem::path>& inputs,
                       const stats::Warn& warn);

}  // namespace tools::codegen
