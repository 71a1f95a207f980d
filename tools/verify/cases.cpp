#include "verify/cases.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "model/value_proto.hpp"
#include "runner/case_folders.hpp"
#include "runner/jobs.hpp"
#include "runner/value_file.hpp"
#include "settings/json_file.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/report.hpp"
#include "support/text.hpp"
#include "verify/instruction_sets.hpp"

namespace tools {
namespace {

// What ONNX's own test runner allows.
constexpr Tolerance kDefaultTolerance = {.relative = 1e-3, .absolute = 1e-7};
constexpr double kBfloat16Relative = 1.0 / 64;

struct DataSet {
  std::string name;
  Values inputs;
  Values expected;
};

Values read_values(const fs::path& folder, const std::string& kind, const std::vector<Port>& ports) {
  const auto file = [&](size_t index) { return folder / fmt::format("{}_{}.pb", kind, index); };
  if (fs::exists(file(ports.size()))) {
    fail("there is a {}, but the model has {}", file(ports.size()).string(), counted(ports.size(), kind));
  }
  Values values;
  for (const Port& port : ports) values.push_back(read_value_proto(file(values.size()), port));
  return values;
}

std::vector<DataSet> read_data_sets(const fs::path& folder, const Model& model) {
  if (model.outputs.empty()) fail("the model has no outputs to compare");
  std::vector<DataSet> sets;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with("test_data_set_")) continue;
    sets.push_back(
        {name, read_values(entry, "input", model.inputs), read_values(entry, "output", model.outputs)});
  }
  if (sets.empty()) fail("{} has no folder test_data_set_0", folder.string());
  std::ranges::sort(sets, {}, &DataSet::name);
  return sets;
}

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
    Check check{.kind = "case", .name = test.name, .isa = isa_};
    std::vector<DataSet> sets;
    Tolerance tolerance;
    try {
      read_meta(test.folder / "meta.json", check);
      const Model model = read_model(test.folder / "model.onnx");
      if (check.operators.empty()) {
        for (const Node& node : model.nodes) check.operators.insert(node.op);
      }
      sets = read_data_sets(test.folder, model);
      tolerance = read_tolerance(test.folder / "data.json");
    } catch (const Error& error) {
      check.errors.emplace_back(error.what());
      check.bad_input = true;
      return check;
    }
    check.tolerance = {options_.rtol.value_or(tolerance.relative),
                       options_.atol.value_or(tolerance.absolute)};
    check.compared = counted(sets.size() * sets[0].expected.size(), "output");
    run(test.folder / "model.onnx", sets, check);
    return check;
  }

 private:
  void run(const fs::path& model, const std::vector<DataSet>& sets, Check& check) const {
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
      return;
    }
    check.isa = outcome.isa;
    for (size_t i = 0; i < sets.size() && check.ok(); ++i) {
      compare(load_values(outcome.runs.at(i).outputs), sets[i].expected, check);
      if (!check.ok() && sets.size() > 1) check.inputs = printable(sets[i].name);
    }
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
    return checks;
  });
}

}  // namespace tools
