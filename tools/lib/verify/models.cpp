#include "verify/models.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "runner/value_file.hpp"
#include "support/files.hpp"
#include "support/text.hpp"
#include "verify/instruction_sets.hpp"
#include "verify/sight.hpp"

namespace tools {
namespace {

// Judges one model by comparing its outcomes in the package and in the full build.
class Judge {
 public:
  Judge(const Workload& workload, const Outcome& package, const Outcome& reference, Check blank)
      : workload_(workload), package_(package), reference_(reference), blank_(std::move(blank)) {}

  [[nodiscard]] Checks checks() const {
    if (package_.load_failure || reference_.load_failure) {
      return {failed(blank_, package_.load_failure, reference_.load_failure)};
    }
    if (workload_.job.inputs.empty()) return {without_inputs()};
    Checks checks;
    for (size_t run = 0; run < std::min(package_.runs.size(), reference_.runs.size()); ++run) {
      if (!is_wrong_guess(run)) checks.push_back(of_run(run));
    }
    if (checks.empty()) {
      checks.push_back(of_run(0));
      checks[0].errors.emplace_back("Give real inputs with -i, or their shapes with --shape.");
    }
    return checks;
  }

 private:
  // Whether both builds reject these generated inputs with the same error. That is not a fault, provided that
  // they agree on a later guess.
  [[nodiscard]] bool is_wrong_guess(size_t run) const {
    const std::optional<Failure>& ours = package_.runs[run].failure;
    const std::optional<Failure>& theirs = reference_.runs[run].failure;
    return workload_.generated() && ours && theirs && ours->code && ours->code == theirs->code;
  }

  [[nodiscard]] Check without_inputs() const {
    Check check = blank_;
    check.errors.push_back(workload_.obstacle);
    check.bad_input = true;
    return check;
  }

  [[nodiscard]] Check of_run(size_t run) const {
    const Run& ours = package_.runs[run];
    const Run& theirs = reference_.runs[run];
    Check check = blank_;
    check.inputs = workload_.input_labels[run];
    if (ours.failure || theirs.failure) return failed(check, ours.failure, theirs.failure);
    if (package_.isa != reference_.isa) {
      check.errors.push_back(
          fmt::format("the package ran with {}, but the full build with {}", package_.isa, reference_.isa));
    }
    const Values expected = load_values(theirs.outputs);
    if (expected.empty()) check.errors.emplace_back("the model has no outputs to compare");
    check.compared = counted(expected.size(), "output");
    check.differences = compare_values(load_values(ours.outputs), expected, check.tolerance);
    if (check.ok() && check.library.empty()) judge_sight(workload_, run, expected, check);
    return check;
  }

  static Check failed(Check check, const std::optional<Failure>& ours, const std::optional<Failure>& theirs) {
    if (ours && theirs && ours->message == theirs->message) {
      check.errors.push_back("it fails in both the package and the full build: " + ours->message);
    } else {
      if (ours) check.errors.push_back("it fails in the package: " + ours->message);
      if (theirs) check.errors.push_back("it fails in the full build: " + theirs->message);
    }
    check.bad_input = ours && theirs && theirs->is_bad_input();
    return check;
  }

  const Workload& workload_;
  const Outcome& package_;
  const Outcome& reference_;
  Check blank_;
};

}  // namespace

Checks verify_models(const Subjects& subjects, const Package& reference,
                     const std::vector<Workload>& workloads, std::optional<int> threads,
                     const std::optional<Tolerance>& tolerance) {
  const Package& package = subjects.front().package;
  return for_each_instruction_set(package, [&](const std::string& isa) {
    Checks checks;
    for (const Workload& workload : workloads) {
      const TemporaryFolder scratch;
      const Outcome ours = run_jobs(package, {workload.job}, {threads, isa}, scratch.path() / "package")[0];
      if (ours.load_failure && ours.load_failure->code == WHITTLE_UNSUPPORTED_CPU) {
        throw UnsupportedCpu{ours.load_failure->message};
      }
      const std::string chosen = isa.empty() ? ours.isa : isa;
      const Outcome theirs =
          run_jobs(reference, {workload.job}, {threads, chosen}, scratch.path() / "full")[0];
      for (const Subject& subject : subjects) {
        if (!subject.only_isa.empty() && subject.only_isa != chosen) continue;
        const Outcome outcome =
            subject.library.empty()
                ? ours
                : run_jobs(subject.package, {workload.job}, {threads, chosen}, scratch.path() / "linked")[0];
        const Judge judge(workload, outcome, theirs,
                          {.kind = "model",
                           .name = workload.name,
                           .isa = chosen,
                           .against = kFullBuild,
                           .tolerance = tolerance,
                           .library = subject.library});
        std::ranges::move(judge.checks(), std::back_inserter(checks));
      }
    }
    return checks;
  });
}

}  // namespace tools
