#include <algorithm>
#include <nlohmann/json.hpp>

#include "size/size_report.hpp"
#include "size/verification.hpp"
#include "support/command_line.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace tools {
namespace {

struct SizeOptions {
  fs::path subject;
  fs::path reference;
  fs::path debug;
  std::string budget;
  fs::path baseline;
  std::string max_growth;
  bool update_baseline = false;
  std::vector<std::string> by;
  fs::path verification;
  fs::path markdown;
  fs::path junit;
  fs::path html;
};

void apply_baseline(const SizeOptions& options, const Amount& allowed, SizeReport& report) {
  // Reading it first means that an update never overwrites some other file.
  if (!options.update_baseline ||
      (fs::is_regular_file(options.baseline) && !fs::is_empty(options.baseline))) {
    const Baseline baseline = read_baseline(options.baseline);
    check_same_target(options.baseline, baseline, baseline_of(report.subject));
    const Change& change = report.change.emplace(change_since(baseline, report.subject));
    if (!options.update_baseline) {
      report.verdicts.push_back(judge_growth(change, allowed));
      std::ranges::copy(judge_contents(change), std::back_inserter(report.verdicts));
      return;
    }
  }
  if (!report.ok()) return note("{} is left as it is, because a check failed", options.baseline.string());
  write_baseline(options.baseline, baseline_of(report.subject));
  note("wrote the baseline {}", options.baseline.string());
}

SizeReport examine(const SizeOptions& options) {
  if (options.baseline.empty() && (options.update_baseline || !options.max_growth.empty())) {
    fail("--max-growth and --update-baseline need --baseline");
  }
  const int64_t budget = options.budget.empty() ? 0 : parse_bytes(options.budget, "--budget");
  const Amount allowed =
      options.max_growth.empty() ? Amount() : parse_amount(options.max_growth, "--max-growth");
  const std::vector<std::string> breakdowns = split(join(options.by, ","), ',');
  for (const std::string& by : breakdowns) check_breakdown_name(by);

  SizeReport report{fs::weakly_canonical(options.subject).filename(),
                    measure(options.subject, options.debug)};
  const bool is_gate = !options.budget.empty() || !options.baseline.empty();
  if (is_gate) check_measured(report.subject);
  if (!options.reference.empty() || !(is_gate || report.subject.single_file)) {
    compare_with_full_build(report.subject, options.reference);
    report.verdicts = judge_against_full_build(report.subject);
  }
  if (!options.budget.empty()) report.verdicts.push_back(judge_budget(report.subject, budget));
  if (!options.verification.empty()) {
    std::ranges::copy(judge_verification(report.subject, options.verification),
                      std::back_inserter(report.verdicts));
  }
  for (const std::string& by : breakdowns) report.breakdowns.push_back(break_down(report.subject, by));
  if (!options.baseline.empty()) apply_baseline(options, allowed, report);
  return report;
}

int run(const SizeOptions& options, bool json) {
  const SizeReport report = examine(options);
  if (!options.markdown.empty()) write_file_atomically(options.markdown, report_markdown(report));
  if (!options.junit.empty()) write_file_atomically(options.junit, report_junit(report));
  if (!options.html.empty()) write_file_atomically(options.html, report_html(report));
  fmt::print("{}", json ? json_text(report_json(report)) : report_text(report));
  (void)std::fflush(stdout);
  for (const Verdict& verdict : report.verdicts) {
    if (!verdict.ok && (verdict.kind != "verification" || verdict.name == "cc-verify"))
      note("error: {}", verdict.message);
  }
  if (report.ok()) return kDone;
  return report.inconclusive() ? kInconclusive : kCheckFailed;
}

}  // namespace
}  // namespace tools

int main(int argc, char** argv) {
  tools::SizeOptions options;
  tools::CommandLine cli(
      "cc-size",
      "Compares a package's size with the full build, a budget or a baseline, and says where the bytes are.",
      {"cc-size pkg --by folder", "cc-size pkg --budget 150KB --baseline size.json --max-growth 2%",
       "cc-size libfoo.so --html size.html"});
  cli.option("PKG", "", options.subject, "A package, an ELF file or a static archive");
  cli.require("PKG");
  cli.option("--reference", "PKG", options.reference,
             "The full build. Default, without a budget or baseline: one that matches the package");
  cli.option("--budget", "SIZE", options.budget, "Fail if the files are larger than this, such as 150KB");
  cli.option("--baseline", "FILE", options.baseline, "Fail if the sections grew since this baseline");
  cli.option("--max-growth", "SIZE", options.max_growth,
             "The growth to allow, such as 2% or 500. Default: 0");
  cli.flag("--update-baseline", options.update_baseline, "Accept the present size, and write the baseline");
  cli.option("--by", "LIST", options.by,
             "Break down by section, folder, source or symbol; or by gate or model, which rebuild");
  cli.option("--debug", "PATH", options.debug, "A debug file, or a folder of them. Default: the package's");
  cli.option("--verification", "FILE", options.verification, "Include this report of cc-verify --json");
  cli.option("--markdown", "FILE", options.markdown, "Write the report for a pull request");
  cli.option("--junit", "FILE", options.junit, "Write the checks as JUnit XML");
  cli.option("--html", "FILE", options.html, "Write one page with a treemap");
  return cli.run(argc, argv, [&] { return tools::run(options, cli.json()); });
}
