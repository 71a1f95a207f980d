#include "size/check_size.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "package/stand_in.hpp"
#include "size/attribution.hpp"
#include "size/verification.hpp"
#include "sources/copy.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace tools::size {
namespace {

// A slip of the hand must not put a report in the place of what it is about.
void check_report_paths(const SizeRequest& request) {
  std::vector<fs::path> inputs = {request.baseline, request.history, request.verification};
  for (const auto* paths : {&request.paths, &request.reference, &request.debug})
    inputs.insert(inputs.end(), paths->begin(), paths->end());
  for (const auto& [file, start] :
       {std::pair(request.markdown, "## "), {request.junit, "<?xml"}, {request.html, "<!DOCTYPE html>"}}) {
    if (file.empty()) continue;
    std::error_code no_path;
    const fs::path report = fs::weakly_canonical(fs::absolute(file), no_path);
    const bool exists = fs::is_regular_file(report, no_path);
    const std::string text = exists ? std::string(MappedFile(report).bytes().substr(0, 1000)) : "";
    const bool is_earlier_report =
        text.starts_with(start) &&
        std::ranges::any_of(std::array{"Passed", "Failed", "Inconclusive", "<testsuite", "Size report"},
                            [&](const char* mark) { return text.find(mark) != std::string::npos; });
    for (const fs::path& input : inputs) {
      const fs::path given = input.empty() ? input : fs::weakly_canonical(fs::absolute(input), no_path);
      if (!given.empty() &&
          (report == given || (exists && !is_earlier_report && sources::is_within(report, given))))
        fail("the report {} would overwrite a file that this check reads", file.string());
    }
  }
}

class Examination {
 public:
  explicit Examination(const SizeRequest& request)
      : request_(request),
        budgets_(parse_limits(request.budgets, chosen_or(kFile), "--budget", false)),
        growth_(parse_limits(request.max_growth, chosen_or(kSections), "--max-growth", true)),
        breakdowns_(split(join(request.by, ","), ',')),
        own_files_{request.baseline, request.history, request.markdown, request.junit, request.html} {
    if (request.baseline.empty() && request.update_baseline) fail("--update-baseline needs --baseline");
    if (request.baseline.empty() && request.reference.empty() && !growth_.empty())
      fail("--max-growth needs --baseline or --reference");
    // A limit on RAM says nothing of what is shipped, so that is still held to its size.
    const Measure usual = chosen_or(kSections);
    if (std::ranges::all_of(growth_,
                            [&](const Limit& limit) { return limit.measure == kRam && usual != kRam; }))
      growth_.insert(growth_.begin(), {usual});
    check_report_paths(request);
    for (const std::string& by : breakdowns_) check_breakdown_name(by);
    for (const fs::path& place : request.debug) {
      if (!fs::exists(place)) fail("--debug: {} does not exist", place.string());
    }
    report_.measure = request.loaded_only && chosen_or(kFile) != kRam ? kSections : chosen_or(kFile);
    report_.growth_measure = growth_.front().measure;
  }

  SizeReport run() {
    take_measures();
    if (!request_.baseline.empty()) read_earlier_baseline();
    if (report_.comparison) judge_against_reference(*report_.comparison);
    const Change* change = report_.change ? &*report_.change : nullptr;
    for (const Limit& budget : budgets_) {
      if (subject().total().*budget.measure.bytes > budget.amount.bytes())
        attribute(subject(), request_.debug);
      report_.verdicts.push_back(judge_budget(subject(), change, budget));
    }
    if (!request_.verification.empty()) add(judge_verification(subject(), request_.verification));
    if (change != nullptr && !request_.update_baseline) judge_change(*change);
    if (request_.must_shrink && !request_.update_baseline && change == nullptr && !report_.comparison)
      fail("--must-shrink needs a full build, --reference or --baseline to compare with");
    if (change != nullptr)
      remark_on_compilers(change->before.compiler, change->after.compiler, change->origin());
    if (change != nullptr && !change->knows_sources_alike())
      report_.remarks.emplace_back(
          "Only one of the two builds has its symbols and line tables, so sources are not compared. See "
          "--debug.");
    remark_on_what_is_replaced();
    for (const std::string& by : breakdowns_)
      report_.breakdowns.push_back(break_down(subject(), report_.earlier_build(), by, report_.measure));
    if (!request_.history.empty()) report_.history = add_to_history(request_.history, subject().total());
    if (request_.update_baseline) update_baseline();
    return std::move(report_);
  }

 private:
  Subject& subject() { return report_.subject; }
  void add(const std::vector<Verdict>& more) {
    std::ranges::copy(more, std::back_inserter(report_.verdicts));
  }

  [[nodiscard]] Measure chosen_or(const Measure& usual) const {
    return request_.measure.empty() ? usual : measure_named(request_.measure, "--measure");
  }

  void take_measures() {
    subject() = measure(request_.paths, own_files_);
    std::vector<std::string> names;
    for (const fs::path& root : subject().roots) names.push_back(root.filename());
    report_.title = join(names, ", ");
    for (const Limit& budget : budgets_) check_measurable(subject(), budget.measure);
    if (budgets_.empty() || !request_.baseline.empty() || !request_.max_growth.empty()) {
      for (const Limit& limit : growth_) {
        if (request_.has_limit() || subject().packages.empty()) check_measurable(subject(), limit.measure);
      }
    }
    const bool is_lone_package = subject().roots.size() == 1 && !subject().packages.empty();
    const bool wants_full_build =
        is_lone_package && (!request_.has_limit() || (request_.must_shrink && request_.baseline.empty()));
    if (!request_.reference.empty() || wants_full_build)
      report_.comparison = compare(subject(), request_.reference, own_files_);
    report_.shows_difference = !request_.reference.empty() && !request_.reference_is_implied;

    const bool has_tables = !breakdowns_.empty() || !request_.html.empty() || !request_.debug.empty();
    if (has_tables || !request_.baseline.empty() || limits_growth_since_reference())
      attribute(subject(), request_.debug);
    if ((has_tables && report_.shows_difference) || limits_growth_since_reference()) attribute_reference();
  }

  void attribute_reference() {
    Subject& reference = report_.comparison->reference;
    {
      const Silence no_warning_that_debug_files_are_the_subjects;
      attribute(reference, request_.debug);
    }
    const auto moved = moved_sources(add_up(reference, "source", kFile), add_up(subject(), "source", kFile));
    for (File& file : reference.files) {
      for (Piece& piece : file.pieces) {
        if (const auto move = moved.find(std::string(piece.source)); move != moved.end())
          piece.source = label(move->second);
      }
    }
  }

  // An earlier build stands in for a baseline.
  [[nodiscard]] bool limits_growth_since_reference() const {
    if (!report_.shows_difference || !request_.baseline.empty()) return false;
    return !request_.max_growth.empty() ||
           !(report_.comparison->reference.is_full_build() || may_grow(report_.subject));
  }

  void judge_against_reference(const Comparison& comparison) {
    if (limits_growth_since_reference()) {
      const Baseline earlier = baseline_of(comparison.reference);
      report_.change = change_since(earlier, subject(), false);
      // The user has said what may grow.
      if (!request_.max_growth.empty() || !request_.measure.empty()) return;
    } else if (!report_.change) {
      remark_on_compilers(compiler_of(comparison.reference), compiler_of(subject()), "the reference");
    }
    add(judge_each_file(subject(), comparison));
    if (limits_growth_since_reference()) return;
    add(judge_contents(comparison));
    const Verdict shrinkage = judge_shrinkage(subject(), comparison);
    if (request_.must_shrink) {
      report_.verdicts.push_back(shrinkage);
    } else if (!shrinkage.ok && report_.ok()) {
      warn("{}", shrinkage.message);
    }
  }

  void judge_change(const Change& change) {
    for (const Limit& limit : growth_) {
      if (limit.measure == kRam && !change.before.has_ram)
        fail("{} does not hold the static RAM: run --update-baseline once", request_.baseline.string());
      report_.verdicts.push_back(judge_growth(change, limit));
    }
    add(judge_contents(change));
    const Measure& measure = report_.growth_measure;
    if (request_.must_shrink && std::ranges::count(report_.verdicts, "shrinkage", &Verdict::kind) == 0)
      report_.verdicts.push_back(judge_shrinkage(change, measure));
    if (change.since_baseline && change.growth(measure) < 0 && report_.ok()) {
      report_.remarks.push_back(fmt::format(
          "Lower the baseline with --update-baseline, or later changes can use up the {} {} saved.",
          with_commas(-change.growth(measure)), measure.unit));
    }
  }

  void remark_on_compilers(const std::string& before, const std::string& now, const char* origin) {
    if (before.empty() || now.empty() || before == now) return;
    report_.remarks.push_back(fmt::format("The compiler changed: {} was built with {}, and this with {}.",
                                          origin, printable(before), printable(now)));
  }

  void remark_on_what_is_replaced() {
    for (const Package& package : subject().packages) {
      if (!package.stands_in() || !package.manifest) continue;
      std::map<std::string, uint64_t> replaced = package.manifest->replaces;
      if (replaced.empty() && !request_.has_limit() && package.runs_here())
        replaced = onnxruntime_of_this_python();
      const auto library = static_cast<int64_t>(fs::file_size(package.runtime_library()));
      int64_t with_module = library;
      const fs::path module = package.root / "python";
      for (const fs::path& name : fs::exists(module) ? files_under(module) : std::vector<fs::path>()) {
        if (name.extension() == ".py")
          with_module += static_cast<int64_t>(fs::file_size(package.root / "python" / name));
      }
      for (const auto& [name, bytes] : replaced) {
        report_.remarks.push_back(fmt::format("It replaces {}, of {} bytes, with {}.", printable(name),
                                              with_commas(static_cast<int64_t>(bytes)),
                                              with_commas(name.starts_with("lib") ? library : with_module)));
      }
      report_.replaced.merge(replaced);
    }
  }

  // Even an update reads the baseline first, so that it never overwrites a file that is not one.
  void read_earlier_baseline() {
    const fs::path& file = request_.baseline;
    if (request_.update_baseline && (!fs::is_regular_file(file) || fs::is_empty(file))) return;
    if (is_baseline_in_conflict(file)) {
      if (request_.update_baseline) return;
      fail("the baseline {} holds an unresolved merge conflict. --update-baseline replaces it",
           file.string());
    }
    report_.change = change_since(read_baseline(file), subject(), true);
    check_same_target(file, report_.change->before, report_.change->after);
  }

  void update_baseline() {
    if (!report_.ok()) return note("{} is left as it is, because a check failed", request_.baseline.string());
    write_baseline(request_.baseline, baseline_of(subject()));
    note("wrote the baseline {}", request_.baseline.string());
  }

  const SizeRequest& request_;
  std::vector<Limit> budgets_;
  std::vector<Limit> growth_;
  std::vector<std::string> breakdowns_;
  std::vector<fs::path> own_files_;  // which may lie in a folder that is measured
  SizeReport report_;
};

bool output_and_errors_meet() {
  struct stat output{};
  struct stat errors{};
  return fstat(STDOUT_FILENO, &output) == 0 && fstat(STDERR_FILENO, &errors) == 0 &&
         output.st_dev == errors.st_dev && output.st_ino == errors.st_ino;
}

}  // namespace

SizeReport check_size(const SizeRequest& request) {
  SizeReport report = Examination(request).run();
  if (!request.markdown.empty()) write_file_atomically(request.markdown, report_markdown(report));
  if (!request.junit.empty()) write_file_atomically(request.junit, report_junit(report));
  if (!request.html.empty()) write_file_atomically(request.html, report_html(report));
  return report;
}

int conclude(const SizeReport& report, bool printed) {
  if (report.ok()) return kDone;
  if (!printed || !output_and_errors_meet()) {
    for (const Verdict& verdict : report.leading_failures()) note("error: {}", verdict.message);
  }
  return report.inconclusive() ? kInconclusive : kCheckFailed;
}

}  // namespace tools::size
