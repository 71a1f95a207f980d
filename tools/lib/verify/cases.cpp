#include "verify/cases.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <span>

#include "model/lineage.hpp"
#include "runner/case_folders.hpp"
#include "runner/jobs.hpp"
#include "runner/value_file.hpp"
#include "settings/json_file.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/report.hpp"
#include "support/text.hpp"
#include "verify/data_sets.hpp"
#include "verify/instruction_sets.hpp"
#include "verify/sight.hpp"

namespace tools {
namespace {

// What ONNX's own test runner allows.
constexpr Tolerance kDefaultTolerance = {.relative = 1e-3, .absolute = 1e-7};
constexpr double kBfloat16Relative = 1.0 / 64;

Tolerance read_tolerance(const fs::path& file) {
  if (!fs::exists(file)) return kDefaultTolerance;
  try {
    const Json json = Json::parse(read_file(file));
    return {json.value("rtol", kDefaultTolerance.relative), json.value("atol", kDefaultTolerance.absolute)};
  } catch (const Json::exception&) {
    fail("{} is not a JSON object whose rtol and atol are numbers", file.string());
  }
}

void read_meta(const fs::path& file, Check& check) {
  if (!fs::exists(file)) return;
  const Json json = read_json_file(file, "a case's description", kCaseFormat);
  try {
    check.weight = json.at("weight");
    for (const auto& entry : json.at("operators").items()) check.operators.insert(entry.key());
  } catch (const Json::exception& error) {
    fail("{} is not a case's description: {}", file.string(), json_error_text(error));
  }
  if (check.weight < 0) fail("{}: the weight is negative", file.string());
}

class CaseRunner {
 public:
  CaseRunner(const Package& package, const CaseOptions& options, std::string isa)
      : package_(package), options_(options), isa_(std::move(isa)) {}

  [[nodiscard]] Check verify(const CaseFolder& test) const {
    Check check{.kind = "case", .name = test.name, .isa = isa_, .against = "the expected results"};
    bool is_random = false;
    std::vector<DataSet> sets;
    Tolerance tolerance;
    try {
      read_meta(test.folder / "meta.json", check);
      const Model model = read_model(test.folder / "model.onnx");
      if (check.operators.empty()) {
        for (const Node& node : model.nodes) check.operators.insert(node.op);
      }
      sets = read_data_sets(test.folder, model);
      const Lineage lineage(model, {});
      is_random =
          std::ranges::any_of(model.outputs, [&](const Port& port) { return lineage.of(port.name).random; });
      tolerance = read_tolerance(test.folder / "data.json");
    } catch (const Error& error) {
      check.errors.emplace_back(error.what());
      check.bad_input = true;
      return check;
    }
    check.tolerance = {options_.rtol.value_or(tolerance.relative),
                       options_.atol.value_or(tolerance.absolute)};
    check.compared = counted(sets.size() * sets[0].expected.size(), "output");
    if (std::ranges::all_of(
            sets, [](const DataSet& set) { return std::ranges::all_of(set.expected, shows_nothing); }))
      check.doubt = "every case expects only NaN, infinities or empty outputs. Add one that expects numbers.";
    // Random operators give new numbers on each run of a session, and the expected outputs are those of a
    // first run. So each data set of a random model gets its own session.
    const size_t together = is_random ? 1 : sets.size();
    for (size_t first = 0; first < sets.size() && check.ok(); first += together) {
      const size_t failed =
          first + run(test.folder / "model.onnx", std::span(sets).subspan(first, together), check);
      if (!check.differences.empty() && sets.size() > 1) check.inputs = printable(sets[failed].name);
    }
    return check;
  }

 private:
  // Runs the sets in one session. Returns the index of the first set whose outputs differ, or else 0.
  size_t run(const fs::path& model, std::span<const DataSet> sets, Check& check) const {
    const TemporaryFolder scratch;
    Job job{model};
    for (const DataSet& set : sets)
      save_values(job.inputs.emplace_back(scratch.path() / set.name), set.inputs);
    const Outcome outcome =
        run_jobs(package_, {job}, {.threads = options_.threads, .isa = isa_, .timeout = kHangsAfter},
                 scratch.path())[0];
    if (const std::optional<Failure> failure = outcome.failure(job)) {
      if (failure->code == WHITTLE_UNSUPPORTED_CPU) throw UnsupportedCpu{failure->message};
      check.errors.push_back(failure->message);
      return 0;
    }
    check.isa = outcome.isa;
    for (size_t i = 0; i < sets.size(); ++i) {
      compare(load_values(outcome.runs.at(i).outputs), sets[i].expected, check);
      if (!check.ok()) return i;
    }
    return 0;
  }

  void compare(const Values& actual, const Values& expected, Check& check) const {
    for (size_t i = 0; i < expected.size(); ++i) {
      Tolerance tolerance = *check.tolerance;
      if (expected[i].type == WHITTLE_BFLOAT16 && !options_.rtol) {
        tolerance.relative = std::max(tolerance.relative, kBfloat16Relative);
      }
      const Values output = i < actual.size() ? Values{actual[i]} : Values{};
      std::ranges::move(compare_values(output, {expected[i]}, tolerance),
                        std::back_inserter(check.differences));
    }
  }

  const Package& package_;
  const CaseOptions& options_;
  std::string isa_;
};

}  // namespace

Checks verify_cases(const Package& package, const CaseOptions& options) {
  const std::vector<CaseFolder> cases = find_cases(options.folders);
  return for_each_instruction_set(package, [&](const std::string& isa) {
    const CaseRunner runner(package, options, isa);
    Checks checks;
    for (const CaseFolder& test : cases) checks.push_back(runner.verify(test));
    // A case that expects only NaN or empty outputs is a valid test, as long as some other case expects
    // numbers.
    if (std::ranges::any_of(checks, [](const Check& check) { return check.doubt.empty(); })) {
      for (Check& check : checks) check.doubt.clear();
    }
    return checks;
  });
}

}  // namespace tools
