#include "verify/second_look.hpp"

#include <algorithm>
#include <ranges>

#include "inputs/generate.hpp"
#include "runner/value_file.hpp"
#include "support/error.hpp"
#include "support/text.hpp"
#include "verify/sight.hpp"

namespace tools {
namespace {

constexpr int kMostCuts = 4;

class Search {
 public:
  Search(const Check& blind, Setup package, Setup complete)
      : workload_(*blind.blind.workload),
        run_(blind.blind.run),
        skips_random_(blind.kind == "peer"),
        package_(std::move(package)),
        complete_(std::move(complete)) {}

  // Finds a variant of the workload whose outputs show something. Its files last as long as this Search.
  std::optional<Workload> stand_in() {
    std::optional<Workload> found = workload_.generated() ? with_other_inputs() : std::nullopt;
    return found ? found : with_inner_values();
  }

 private:
  static std::optional<Values> run(const Setup& side, const Job& job) {
    const TemporaryFolder scratch;
    const Outcome outcome = run_jobs(side.runner, {job}, side.settings, scratch.path())[0];
    if (outcome.failure(job)) return std::nullopt;
    return load_values(outcome.runs.at(0).outputs);
  }

  [[nodiscard]] const fs::path& inputs() const { return workload_.job.inputs[run_]; }

  // Tries other generated inputs. Runs accumulate, so a one-element output counts as showing something once
  // it differs between them.
  std::optional<Workload> with_other_inputs() {
    Sight sight(workload_, run_, skips_random_);
    const Model& model = sight.model();
    sight.add(run(complete_, {workload_.job.model, {inputs()}}).value_or(Values()));
    InputShapes shapes;
    for (const Value& value : load_values(inputs())) shapes.push_back(value.tensors.at(0).shape);
    const std::vector<Usage> usages = find_usage(model);
    const Job job{workload_.job.model, {folder_.path() / "inputs"}};
    for (size_t variation = 1; variation < kInputVariations; ++variation) {
      save_values(job.inputs[0], generate_inputs(model, usages, shapes, variation));
      sight.add(run(complete_, job).value_or(Values()));
      if (sight.is_clear()) return Workload{workload_.name, job, {"other generated inputs"}};
    }
    return std::nullopt;
  }

  [[nodiscard]] Job showing(const Sight& sight, std::vector<std::string> values) const {
    for (const Port& port : sight.model().outputs) {
      if (std::ranges::count(values, port.name) == 0) values.push_back(port.name);
    }
    return {write_rewired(workload_.job.model, sight.model(), {values}, folder_.path()), {inputs()}};
  }

  // Adds as outputs the last inner values that show something, provided that they depend on more than half of
  // the model. If the package cannot output them because it fused one away, earlier values are tried.
  std::optional<Workload> with_inner_values() {
    Sight sight(workload_, run_, skips_random_);
    const std::vector<std::string> all = sight.computed_up_to(sight.outputs());
    if (all.empty()) return std::nullopt;
    sight.add(run(complete_, showing(sight, all)).value_or(Values()));
    std::set<std::string> refused;
    for (int tries = 0; tries < kMostCuts; ++tries) {
      std::vector<std::string> cut;
      std::set<std::string> covered;
      for (const std::string& value : std::views::reverse(all)) {
        if (covered.contains(value) || refused.contains(value) || !sight.shows(value)) continue;
        cut.push_back(value);
        std::ranges::copy(sight.computed_up_to({value}), std::inserter(covered, covered.end()));
      }
      if (2 * covered.size() <= all.size()) break;
      const Job job = showing(sight, cut);
      if (run(package_, job)) {
        return Workload{workload_.name,
                        job,
                        {fmt::format("{}, at inner values that cover {} of its {} steps",
                                     workload_.input_labels[run_], covered.size(), all.size())}};
      }
      refused.insert(cut.begin(), cut.end());
    }
    return std::nullopt;
  }

  const Workload& workload_;
  size_t run_;
  bool skips_random_;
  Setup package_;
  Setup complete_;
  TemporaryFolder folder_;
};

}  // namespace

Checks verify_with_second_look(const std::vector<Workload>& workloads, const Verifier& verify,
                               const Setup& package, const Setup& complete) {
  Checks checks = verify(workloads);
  for (const Workload& workload : workloads) {
    const auto is_blind = [&](const Check& check) { return check.blind.workload == &workload; };
    const auto blind = std::ranges::find_if(checks, is_blind);
    if (blind == checks.end()) continue;
    // Another set of inputs may already have passed or failed this workload.
    const bool is_open = std::ranges::all_of(checks, [&](const Check& check) {
      return check.name != workload.name || (check.ok() && (!check.library.empty() || !check.doubt.empty()));
    });
    if (is_open) {
      Search search(*blind, package, complete);
      const std::optional<Workload> stand_in = search.stand_in();
      if (!stand_in) continue;
      for (Check& check : verify({*stand_in})) {
        check.blind = {};
        checks.push_back(std::move(check));
      }
    }
    for (Check& check : checks) {
      if (is_blind(check)) check.doubt.clear();
    }
  }
  return checks;
}

}  // namespace tools
