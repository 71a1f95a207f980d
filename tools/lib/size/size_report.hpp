// The result of a size check, and the formats that it can be printed in.
#pragma once

#include "size/history.hpp"
#include "size/verdicts.hpp"
#include "support/report.hpp"
#include "support/table.hpp"

namespace tools::size {

struct SizeReport {
  std::string title;
  Subject subject;
  Measure measure = kFile;             // of the breakdowns
  Measure growth_measure = kSections;  // of the change
  std::optional<Comparison> comparison;
  bool shows_difference = false;  // whether the breakdowns are set against the reference
  std::optional<Change> change;
  std::vector<Breakdown> breakdowns;
  std::vector<Verdict> verdicts;
  std::vector<std::string> remarks;  // what a reader should know, whatever the verdict
  std::vector<Moment> history;
  std::map<std::string, uint64_t> replaced;  // by a stand-in

  [[nodiscard]] bool ok() const;
  // No check failed outright, and one was inconclusive.
  [[nodiscard]] bool inconclusive() const;
  // The few failures to read first. Causes are told only once.
  [[nodiscard]] std::vector<Verdict> leading_failures() const;
  [[nodiscard]] const Subject* earlier_build() const {
    return shows_difference ? &comparison->reference : nullptr;
  }
};

// The sizes, the change and the breakdowns, as people read them.
std::vector<Table> report_tables(const SizeReport& report);
Table breakdown_table(const Breakdown& breakdown);

std::string report_text(const SizeReport& report);
Json report_json(const SizeReport& report);
std::string report_markdown(const SizeReport& report);
std::string report_junit(const SizeReport& report);
std::string report_html(const SizeReport& report);

}  // namespace tools::size
