// The verdict of a report, and its text for a terminal.
#include "size/size_report.hpp"

#include <algorithm>
#include <array>
#include <functional>

#include "support/text.hpp"

namespace tools::size {
namespace {

std::string first_lines(const std::string& text, size_t count) {
  std::vector<std::string> lines = split(text, '\n');
  lines.resize(std::min(lines.size(), count));
  for (std::string& line : lines) line = printable(line);
  return join(lines, "\n");
}

std::string verdict_text(const Verdict& verdict, const std::string& message) {
  const char* word = verdict.ok ? "PASS" : "FAIL";
  return fmt::format("{}  {}: {}\n", verdict.inconclusive ? "INCONCLUSIVE" : word, printable(verdict.name),
                     message);
}

std::string remarks_text(const SizeReport& report) {
  return report.remarks.empty() ? "" : join(report.remarks, "\n") + '\n';
}

// A failure is read in a CI log, so it has only the tables that were asked for.
std::string failure_text(const SizeReport& report) {
  const std::vector<Verdict> failures = report.leading_failures();
  std::string text;
  for (const Verdict& verdict : failures) text += verdict_text(verdict, verdict.message);
  const auto failed = static_cast<size_t>(std::ranges::count(report.verdicts, false, &Verdict::ok));
  if (failed > failures.size())
    text += fmt::format("{} failed too: see --json.\n", counted(failed - failures.size(), "other check"));
  text += remarks_text(report);
  for (const Breakdown& breakdown : report.breakdowns) text += '\n' + table_text(breakdown_table(breakdown));
  return text;
}

std::string footnotes(const SizeReport& report) {
  std::string text;
  const Subject& subject = report.subject;
  if (report.comparison && report.comparison->reference.is_full_build() && !subject.packages.empty() &&
      subject.packages[0].manifest) {
    const std::vector<std::string>& ours = subject.packages[0].manifest->isa;
    const std::vector<std::string>& theirs = report.comparison->reference.packages[0].manifest->isa;
    if (ours != theirs) {
      text += fmt::format("Instruction sets: {} in the full build, {} in the package.\n",
                          printable(join(theirs, ",")), printable(join(ours, ",")));
    }
  }
  for (const File& file : subject.files) {
    if (!file.unmeasured.empty())
      text += fmt::format("All of {} counts as sections: {}.\n", printable(file.name), file.unmeasured);
  }
  return text;
}

}  // namespace

bool SizeReport::ok() const { return std::ranges::all_of(verdicts, &Verdict::ok); }

bool SizeReport::inconclusive() const {
  return std::ranges::any_of(verdicts, &Verdict::inconclusive) &&
         std::ranges::all_of(verdicts,
                             [](const Verdict& verdict) { return verdict.ok || verdict.inconclusive; });
}

std::vector<Verdict> SizeReport::leading_failures() const {
  constexpr size_t kMostFailures = 3;
  constexpr size_t kMostLines = 9;
  constexpr std::array kOrder = {"verification", "growth", "budget", "shrinkage", "contents", "reference"};
  std::vector<Verdict> failures;
  std::ranges::copy_if(verdicts, std::back_inserter(failures), std::not_fn(&Verdict::ok));
  std::ranges::stable_sort(failures, {}, [&](const Verdict& verdict) {
    return std::pair(verdict.inconclusive, std::ranges::find(kOrder, verdict.kind) - kOrder.begin());
  });
  // Growth tells of the same files as the verdicts on each.
  if (std::ranges::count(failures, "growth", &Verdict::kind) != 0 && failures.back().kind == "reference") {
    const auto first = std::ranges::find(failures, "reference", &Verdict::kind);
    failures.erase(first + 1, failures.end());
  }
  failures.resize(std::min(failures.size(), kMostFailures));
  for (Verdict& verdict : failures)
    verdict.message = first_lines(verdict.message, &verdict == failures.data() ? kMostLines : 1);
  return failures;
}

std::string report_text(const SizeReport& report) {
  if (!report.ok()) return failure_text(report);
  std::vector<Table> tables = report_tables(report);
  tables.front().title.clear();
  std::vector<std::string> parts;
  std::ranges::transform(tables, std::back_inserter(parts), table_text);
  parts.front() += footnotes(report);
  std::string verdicts;
  for (const Verdict& verdict : report.verdicts) {
    if (verdict.kind != "reference") verdicts += verdict_text(verdict, first_lines(verdict.message, 1));
  }
  verdicts += remarks_text(report);
  if (!verdicts.empty()) parts.push_back(verdicts);
  return join(parts, "\n");
}

}  // namespace tools::size
