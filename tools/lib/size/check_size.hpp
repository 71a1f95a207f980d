// Measures files, judges them, and writes the reports and the baseline that are asked for.
#pragma once

#include "size/size_report.hpp"

namespace tools::size {

struct SizeRequest {
  std::vector<std::filesystem::path> paths;
  std::vector<std::filesystem::path> reference;
  // The caller chose the reference, so tables need not show how they differ from it.
  bool reference_is_implied = false;
  std::vector<std::filesystem::path> debug;
  std::string measure;
  std::vector<std::string> budgets;
  std::filesystem::path baseline;
  std::vector<std::string> max_growth;
  bool update_baseline = false;
  bool must_shrink = false;
  std::vector<std::string> by;
  bool loaded_only = false;
  std::filesystem::path verification;
  std::filesystem::path history;
  std::filesystem::path markdown;
  std::filesystem::path junit;
  std::filesystem::path html;

  [[nodiscard]] bool has_limit() const { return !budgets.empty() || !baseline.empty(); }
};

// Throws Error if the request itself is at fault.
SizeReport check_size(const SizeRequest& request);

// Says on stderr which checks failed, unless `printed` text has just said it in the same place. Returns the
// exit status.
int conclude(const SizeReport& report, bool printed);

}  // namespace tools::size
