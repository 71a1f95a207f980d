#include "verify/against_peer.hpp"

#include <algorithm>

#include "model/peer_faults.hpp"
#include "runner/value_file.hpp"
#include "support/error.hpp"
#include "support/text.hpp"
#include "verify/allowance.hpp"
#include "verify/amplified.hpp"
#include "verify/branches.hpp"
#include "verify/divergence.hpp"
#include "verify/fixed_draws.hpp"
#include "verify/instruction_sets.hpp"
#include "verify/node_by_node.hpp"
#include "verify/sight.hpp"

namespace tools {
namespace {

// The most quantizers that an output's tolerance allows for. With more, the tolerance would be wide enough to
// hide real faults, so an output that is further off is compared again in parts.
constexpr int kQuantizationsAtOnce = 2;

// The peer's result for one set of inputs.
struct Answer {
  const Workload* workload;
  size_t run;  // which of the workload's inputs
  Setup peer;
  std::optional<Failure> failure{};
  fs::path outputs{};
};

// The peer's optimizer has bugs of its own, so it is turned on only if the model fails without it.
Answer ask_peer(const Workload& workload, const Job& job, size_t first_run, const PeerOptions& options,
                const fs::path& folder) {
  Answer answer{&workload, first_run, {options.peer.runner, options.settings}};
  for (const bool optimize : {false, true}) {
    answer.peer.settings.optimize = optimize;
    const Outcome outcome = run_jobs(answer.peer.runner, {job}, answer.peer.settings,
                                     folder / (optimize ? "optimized" : "plain"))[0];
    const std::optional<Failure> failure = outcome.failure(job);
    if (!failure)
      return {&workload, first_run + outcome.runs.size() - 1, answer.peer, {}, outcome.runs.back().outputs};
    if (!optimize) answer.failure = failure;
  }
  answer.peer.settings.optimize = false;
  return answer;
}

// Runs every workload in the peer. Generated inputs are guesses: the package must accept the first guess that
// the peer accepts.
std::vector<Answer> ask_peer(const std::vector<Workload>& workloads, const PeerOptions& options,
                             const fs::path& folder) {
  std::vector<Answer> answers;
  for (const Workload& workload : workloads) {
    const Job& all = workload.job;
    if (all.inputs.empty()) answers.push_back({&workload, 0, {}});
    for (size_t run = 0; run < all.inputs.size() && (run == 0 || !workload.generated()); ++run) {
      answers.push_back(ask_peer(workload, workload.generated() ? all : Job{all.model, {all.inputs[run]}},
                                 run, options, folder / std::to_string(answers.size())));
    }
  }
  return answers;
}

// Keeps only a value's kind, type and rank, which is all that can be compared of a random output.
Value without_elements(Value value) {
  for (Tensor& tensor : value.tensors) tensor = {tensor.type, Shape(tensor.shape.size())};
  value.tensors.resize(value.kind == ValueKind::kTensor ? 1 : 0);
  return value;
}

class Judge {
 public:
  Judge(const Package& package, const PeerOptions& options, const std::string& isa)
      : options_(options), package_{runner_of(package), options.settings} {
    package_.settings.isa = isa;
  }

  [[nodiscard]] Check check(const Answer& answer) const {
    Check check = check_as_written(answer);
    if (!check.ok() || check.not_compared.empty()) return check;
    try {
      check_with_fixed_draws(answer, check);
    } catch (const Error& error) {
      check.remarks.push_back(std::string("the peer could not be given our random numbers: ") + error.what());
    }
    return check;
  }

 private:
  [[nodiscard]] Check check_as_written(const Answer& answer) const {
    const Workload& workload = *answer.workload;
    Check check{.kind = "peer",
                .name = workload.name,
                .isa = package_.settings.isa,
                .against = options_.peer.name(),
                .tolerance = options_.tolerance,
                .by_range = !options_.tolerance};
    if (workload.job.inputs.empty()) {
      check.errors.push_back(workload.obstacle);
      check.bad_input = true;
      return check;
    }
    if (answer.peer.settings.optimize) check.against += " with its optimizer";
    check.inputs = workload.input_labels[answer.run];
    const TemporaryFolder scratch;
    const Job job{workload.job.model, {workload.job.inputs[answer.run]}};
    const Outcome outcome = run_jobs(package_.runner, {job}, package_.settings, scratch.path())[0];
    if (const std::optional<Failure> failure = outcome.failure(job)) {
      if (failure->code == WHITTLE_UNSUPPORTED_CPU) throw UnsupportedCpu{failure->message};
      check.errors.push_back("it fails in the package: " + failure->message);
      check.bad_input = answer.failure && failure->is_bad_input();
    }
    if (answer.failure) {
      check.errors.push_back("there is nothing to compare with, since it fails in onnxruntime: " +
                             answer.failure->message);
    }
    if (!check.ok()) return check;
    const Model model = read_model(job.model);
    const Values inputs = load_values(job.inputs[0]);
    const Values ours = load_values(outcome.runs[0].outputs);
    Values theirs = load_values(answer.outputs);
    std::ranges::copy(find_workarounds(job.model, options_.peer.version).remarks,
                      std::back_inserter(check.remarks));
    if (has_branches(model) && answer.workload->generated())
      check.remarks.emplace_back("of each If, only the branch that these inputs take was compared");
    const Lineage lineage(model, inputs);
    const Values differing = compare(ours, theirs, lineage, check);
    if (check.verdict() == Verdict::kPass) judge_sight(workload, answer.run, ours, check);
    std::vector<std::string> loose;
    for (const Value& value : ours) {
      const bool differs = std::ranges::count(differing, value.name, &Value::name) != 0;
      if (check.by_range && (differs || is_coarse(lineage.of(value.name)))) loose.push_back(value.name);
    }
    if (differing.empty() && loose.empty()) return check;
    const Inspector inspector(job.model, model, inputs, builds_that_give(ours, job), answer.peer,
                              check.tolerance);
    if (!differing.empty()) examine(differing, theirs, inspector, check);
    if (check.ok()) compare_node_by_node(inspector, loose, check);
    return check;
  }

  void check_with_fixed_draws(const Answer& answer, Check& check) const {
    const TemporaryFolder scratch;
    const Job job{answer.workload->job.model, {answer.workload->job.inputs[answer.run]}};
    const Model model = read_model(job.model);
    std::vector<Setup> builds = {package_};
    if (options_.reference) builds.push_back({runner_of(*options_.reference), package_.settings});
    const Inspector inspector(job.model, model, load_values(job.inputs[0]), builds, answer.peer, {});
    const std::optional<FixedDraws> fixed = fix_draws(inspector, job.model, model, scratch.path() / "fixed");
    if (!fixed) return;
    const Workload& workload = fixed->workload;
    Check again = check_as_written(ask_peer(workload, workload.job, 0, options_, scratch.path() / "peer"));
    if (!again.errors.empty()) throw Error(again.errors[0]);
    if (again.verdict() == Verdict::kInDoubt) return;
    check.differences = std::move(again.differences);
    check.divergence = std::move(again.divergence);
    std::ranges::move(again.explained, std::back_inserter(check.explained));
    std::ranges::move(again.explained_at, std::back_inserter(check.explained_at));
    std::ranges::move(again.remarks, std::back_inserter(check.remarks));
    check.remarks.emplace_back(
        "the peer was given our random numbers, so the draws themselves were not compared");
    std::erase_if(check.not_compared,
                  [&](const std::string& name) { return std::ranges::count(fixed->outputs, name) != 0; });
    const size_t compared = model.outputs.size() - check.not_compared.size();
    check.compared =
        compared != 0 ? counted(compared, "output") : counted(fixed->outputs.size(), "inner value");
    check.doubt.clear();
    check.blind = {};
  }

  // The builds in which inner values may be inspected: the package, and also the full build if it gives
  // exactly the same outputs.
  [[nodiscard]] std::vector<Setup> builds_that_give(const Values& outputs, const Job& job) const {
    if (!options_.reference) return {package_};
    const TemporaryFolder scratch;
    const Setup full{runner_of(*options_.reference), package_.settings};
    const Outcome outcome = run_jobs(full.runner, {job}, full.settings, scratch.path())[0];
    if (outcome.failure(job) || load_values(outcome.runs[0].outputs) != outputs) return {package_};
    return {package_, full};
  }

  // Returns those of our outputs whose values differ.
  static Values compare(const Values& ours, Values& theirs, const Lineage& lineage, Check& check) {
    if (!std::ranges::equal(ours, theirs, {}, &Value::name, &Value::name)) {
      check.differences = compare_values(ours, theirs, Tolerance{});
      return {};
    }
    Values differing;
    bool compares_work = false;
    for (size_t i = 0; i < ours.size(); ++i) {
      adopt_type_if_empty(ours[i], theirs[i]);
      Origin origin = lineage.of(ours[i].name);
      origin.quantizations = std::min(origin.quantizations, kQuantizationsAtOnce);
      std::vector<Difference> found;
      if (origin.random) {
        check.not_compared.push_back(ours[i].name);
        found = compare_values({without_elements(ours[i])}, {without_elements(theirs[i])}, Tolerance{});
      } else {
        found = compare_by_origin(ours[i], theirs[i], origin, check.tolerance);
        if (!found.empty()) differing.push_back(ours[i]);
        compares_work |= !origin.exact && !origin.constant;
      }
      std::ranges::move(found, std::back_inserter(check.differences));
    }
    check.compared = counted(ours.size() - check.not_compared.size(), "output");
    if (!check.not_compared.empty() && !compares_work)
      check.doubt =
          "all that it computes is drawn at random, and cannot be compared. Verify it without --peer.";
    return differing;
  }

  static void examine(const Values& differing, const Values& theirs, const Inspector& inspector,
                      Check& check) {
    std::vector<std::string> names;
    for (const Value& value : differing) names.push_back(value.name);
    const Explanation explanation =
        check.by_range ? explain_by_rounding(inspector, differing) : Explanation{};
    // If the model cannot be split at its quantizers, fall back on a tolerance that allows for all of them.
    const auto is_near = [&](const Value& value) {
      return compare_by_origin(value, *std::ranges::find(theirs, value.name, &Value::name),
                               inspector.lineage().of(value.name), check.tolerance)
          .empty();
    };
    if (explanation.cut.empty() && (explanation.tried || !std::ranges::all_of(differing, is_near))) {
      check.divergence = find_divergence(inspector, names);
      return;
    }
    // Rounding explains the differing values. Keep only differences in the type or rank of a random output.
    std::erase_if(check.differences, [&](const Difference& difference) {
      return std::ranges::count(check.not_compared, difference.name) == 0;
    });
    if (!explanation.cut.empty()) check.explained = names;
    check.explained_at.assign(explanation.cut.begin(), explanation.cut.end());
  }

  const PeerOptions& options_;
  Setup package_;
};

}  // namespace

Checks verify_against_peer(const Package& package, const std::vector<Workload>& workloads,
                           const PeerOptions& options) {
  if (workloads.empty()) return {};
  const TemporaryFolder scratch;
  const std::vector<Answer> answers = ask_peer(workloads, options, scratch.path());
  return for_each_instruction_set(package, [&](const std::string& isa) {
    const Judge judge(package, options, isa);
    Checks checks;
    for (const Answer& answer : answers) checks.push_back(judge.check(answer));
    return checks;
  });
}

}  // namespace tools
