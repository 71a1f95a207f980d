// The actions of cc-stats. Each returns its report both as text and as JSON.
#pragma once

#include <nlohmann/json.hpp>

#include "policy/policy.hpp"
#include "support/report.hpp"

namespace tools::statistics {

struct Answer {
  std::string text;
  Json json;
};

Answer show(const stats::Stats& recorded);
Answer profile(const stats::Stats& recorded);
// From a file of cc-collect --trace.
Answer nodes(const std::filesystem::path& trace);
Answer merge(const std::vector<std::filesystem::path>& inputs, const std::filesystem::path& output);
Answer diff(const stats::Stats& before, const stats::Stats& after);
Answer why(const std::string& pattern, const stats::Stats& recorded);
Answer cuts(const std::filesystem::path& copy, const policy::Rules& rules,
            const std::vector<std::filesystem::path>& inputs);

}  // namespace tools::statistics
