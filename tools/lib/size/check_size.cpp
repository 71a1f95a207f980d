#include "size/check_size.hpp"

#include <algorithm>

#include "size/verification.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace tools::size {
namespace {

void apply_baseline(const SizeRequest& request, const Amount& allowed, SizeReport& report) {
  // Even an update reads the baseline first, so that it never overwrites a file that is not a baseline.
  if (!request.update_baseline ||
      (fs::is_regular_file(request.baseline) && !fs::is_empty(request.baseline))) {
    const Baseline baseline = read_baseline(request.baseline);
    check_same_target(request.baseline, baseline, baseline_of(report.subject));
    const Change& change = report.change.emplace(change_since(baseline, report.subject));
    if (!request.update_baseline) {
      report.verdicts.push_back(judge_growth(change, allowed));
      std::ranges::copy(judge_contents(change), std::back_inserter(report.verdicts));
      return;
    }
  }
  if (!report.ok()) return note("{} is left as it is, because a check failed", request.baseline.string());
  write_baseline(request.baseline, baseline_of(report.subject));
  note("wrote the baseline {}", request.baseline.string());
}

SizeReport examine(const SizeRequest& request) {
  if (request.baseline.empty() && (request.update_baseline || !request.max_growth.empty())) {
    fail("--max-growth and --update-baseline need --baseline");
  }
  const int64_t budget = request.budget.empty() ? 0 : parse_bytes(request.budget, "--budget");
  const Amount allowed =
      request.max_growth.empty() ? Amount() : parse_amount(request.max_growth, "--max-growth");
  const std::vector<std::string> breakdowns = split(join(request.by, ","), ',');
  for (const std::string& by : breakdowns) check_breakdown_name(by);

  SizeReport report{fs::weakly_canonical(request.subject).filename(),
                    measure(request.subject, request.debug)};
  const bool has_limit = request.has_limit();
  if (has_limit) check_measured(report.subject);
  if (!request.reference.empty() || !(has_limit || report.subject.single_file)) {
    compare_with_full_build(report.subject, request.reference);
    report.verdicts = judge_against_full_build(report.subject);
  }
  if (!request.budget.empty()) report.verdicts.push_back(judge_budget(report.subject, budget));
  if (!request.verification.empty()) {
    std::ranges::copy(judge_verification(report.subject, request.verification),
                      std::back_inserter(report.verdicts));
  }
  for (const std::string& by : breakdowns) report.breakdowns.push_back(break_down(report.subject, by));
  if (!request.baseline.empty()) apply_baseline(request, allowed, report);
  return report;
}

}  // namespace

SizeReport check_size(const SizeRequest& request) {
  SizeReport report = examine(request);
  if (!request.markdown.empty()) write_file_atomically(request.markdown, report_markdown(report));
  if (!request.junit.empty()) write_file_atomically(request.junit, report_junit(report));
  if (!request.html.empty()) write_file_atomically(request.html, report_html(report));
  return report;
}

int conclude(const SizeReport& report) {
  for (const Verdict& verdict : report.verdicts) {
    if (!verdict.ok && (verdict.kind != "verification" || verdict.name == "cc-verify"))
      note("error: {}", verdict.message);
  }
  if (report.ok()) return kDone;
  return report.inconclusive() ? kInconclusive : kCheckFailed;
}

}  // namespace tools::size
