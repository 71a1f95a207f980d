#include "verify/alone.hpp"

#include <algorithm>

#include "runner/value_file.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"
#include "values/npz.hpp"
#include "verify/allowance.hpp"
#include "verify/instruction_sets.hpp"
#include "verify/sight.hpp"

namespace tools {
namespace {

void add_failure(const Failure& failure, Check& check) {
  if (failure.code == WHITTLE_UNSUPPORTED_CPU) throw UnsupportedCpu{failure.message};
  check.errors.push_back(failure.message);
  check.bad_input = failure.is_bad_input();
}

// Finds the output that an expected array belongs to, by name or else by position: numpy's default names are
// arr_0, arr_1 and so on, and the array in an npy file has no name.
const Value& output_for(const Value& array, const Values& outputs, const fs::path& file) {
  std::vector<std::string> names;
  for (const Value& output : outputs) {
    if (output.name == array.name) return output;
    names.push_back(printable(output.name));
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (array.name.empty() ? outputs.size() == 1 : array.name == fmt::format("arr_{}", i)) return outputs[i];
  }
  fail("{} has an array '{}', but the model's outputs are {}", file.string(), printable(array.name),
       join(names, ", "));
}

void compare_with_file(const Values& outputs, const fs::path& file, const Lineage& lineage, Check& check) {
  Values expected = read_arrays(file);
  if (expected.empty()) fail("{} has no arrays", file.string());
  check.compared = counted(expected.size(), "output");
  if (std::ranges::all_of(expected, shows_nothing))
    check.doubt = "the expected arrays are all NaN, infinite or empty. Give inputs that lead to numbers.";
  for (Value& array : expected) {
    const Value& output = output_for(array, outputs, file);
    array.name = output.name;
    const Origin& origin = lineage.of(output.name);
    const std::vector<Difference> found = compare_by_origin(output, array, origin, check.tolerance);
    check.differences.insert(check.differences.end(), found.begin(), found.end());
    if (found.empty() || !origin.random) continue;
    check.errors.push_back(fmt::format(
        "'{}' depends on random operators, so it can only be compared with what cc-infer --seed 0 gives",
        printable(output.name)));
  }
}

}  // namespace

Checks verify_loading(const Package& package, const std::vector<Workload>& workloads) {
  return for_each_instruction_set(package, [&](const std::string& isa) {
    Checks checks;
    for (const Workload& workload : workloads) {
      const TemporaryFolder scratch;
      const Outcome outcome = run_jobs(package, {{workload.job.model}}, {.isa = isa}, scratch.path())[0];
      checks.push_back({.kind = "model", .name = workload.name, .isa = isa});
      if (outcome.load_failure) add_failure(*outcome.load_failure, checks.back());
    }
    return checks;
  });
}

Checks verify_expected(const Package& package, const std::vector<Workload>& workloads,
                       const std::vector<fs::path>& expected, std::optional<int> threads,
                       const std::optional<Tolerance>& tolerance) {
  size_t runs = 0;
  for (const Workload& workload : workloads) {
    if (!workload.obstacle.empty()) throw Error(workload.obstacle);
    if (workload.generated()) fail("--expected needs the inputs of {}, given with -i", workload.name);
    runs += workload.job.inputs.size();
  }
  if (runs != expected.size())
    fail("give one --expected for each run: {} do not go with {}", counted(expected.size(), "file"),
         counted(runs, "run"));
  return for_each_instruction_set(package, [&](const std::string& isa) {
    Checks checks;
    for (const Workload& workload : workloads) {
      for (size_t run = 0; run < workload.job.inputs.size(); ++run) {
        const TemporaryFolder scratch;
        const Job job{workload.job.model, {workload.job.inputs[run]}};
        const Outcome outcome = run_jobs(package, {job}, {threads, isa}, scratch.path())[0];
        Check check{.kind = "model",
                    .name = workload.name,
                    .isa = isa,
                    .inputs = workload.input_labels[run],
                    .against = expected[checks.size()],
                    .tolerance = tolerance,
                    .by_range = !tolerance};
        if (const std::optional<Failure> failure = outcome.failure(job)) {
          add_failure(*failure, check);
        } else {
          const Model model = read_model(job.model);
          compare_with_file(load_values(outcome.runs[0].outputs), expected[checks.size()],
                            Lineage(model, load_values(job.inputs[0])), check);
        }
        checks.push_back(std::move(check));
      }
    }
    return checks;
  });
}

}  // namespace tools
