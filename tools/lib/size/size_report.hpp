// The result of a size check, and the formats that it can be printed in.
#pragma once

#include "size/verdicts.hpp"
#include "support/report.hpp"
#include "support/table.hpp"

namespace tools::size {

struct SizeReport {
  std::string title;
  Subject subject;
  std::optional<Change> change{};
  std::vector<Breakdown> breakdowns{};
  std::vector<Verdict> verdicts{};

  [[nodiscard]] bool ok() const;
  // No check failed outright, and one was inconclusive.
  [[nodiscard]] bool inconclusive() const;
  // The sizes, the change since the baseline and the breakdowns, as people read them.
  [[nodiscard]] std::vector<Table> tables() const;
};

std::string report_text(const SizeReport& report);
Json report_json(const SizeReport& report);
std::string report_markdown(const SizeReport& report);
std::string report_junit(const SizeReport& report);
std::string report_html(const SizeReport& report);

}  // namespace tools::size
