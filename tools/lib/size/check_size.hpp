// Measures a package, judges it, and writes the reports and the baseline that are asked for.
#pragma once

#include "size/size_report.hpp"

namespace tools::size {

struct SizeRequest {
  std::filesystem::path subject;
  std::filesystem::path reference;
  std::filesystem::path debug;
  std::string budget;
  std::filesystem::path baseline;
  std::string max_growth;
  bool update_baseline = false;
  std::vector<std::string> by;
  std::filesystem::path verification;
  std::filesystem::path markdown;
  std::filesystem::path junit;
  std::filesystem::path html;

  [[nodiscard]] bool has_limit() const { return !budget.empty() || !baseline.empty(); }
};

// Throws Error if the request itself is at fault.
SizeReport check_size(const SizeRequest& request);

// Says on stderr which checks failed, and returns the exit status.
int conclude(const SizeReport& report);

}  // namespace tools::size
