#include "infer.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "runner/value_file.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/layout.hpp"
#include "support/report.hpp"
#include "support/text.hpp"
#include "values/element_type.hpp"
#include "values/maps.hpp"
#include "values/npz.hpp"

namespace tools {
namespace {

struct Inference {
  Values outputs;
  fs::path file;
};

Package choose_package(const fs::path& chosen) {
  if (!chosen.empty()) return open_package(chosen);
  const std::string from_environment = environment_variable("WHITTLE_PACKAGE");
  return open_package(from_environment.empty() ? layout::full_package() : fs::path(from_environment));
}

// Throws Error if the model did not run.
Inference save_outputs(const Workload& workload, const Outcome& outcome, const fs::path& results) {
  if (const std::optional<Failure> failure = outcome.failure(workload.job)) {
    throw Error(workload.explain(outcome, *failure), failure->exit_status());
  }
  if (outcome.runs.empty()) throw Error(workload.obstacle);
  Inference inference{load_values(outcome.runs.back().outputs), {}};
  if (!results.empty()) {
    inference.file = results / (workload.name + ".npz");
    write_npz(inference.file, inference.outputs);
  }
  return inference;
}

struct Bench {
  double median;
  double fastest;
  double slowest;
};

Bench summarize(std::vector<Milliseconds> times) {
  std::ranges::sort(times);
  const Milliseconds median = (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
  return {median.count(), times.front().count(), times.back().count()};
}

Json output_json(const Value& value) {
  if (value.kind == ValueKind::kEmptyOptional) return {{"name", value.name}};
  Json json = {{"name", value.name}, {"type", element_type(value.type).name}};
  if (value.kind == ValueKind::kSequence) {
    json["items"] = value.tensors.size();
  } else if (holds_maps(value)) {
    json["key_type"] = element_type(value.tensors.at(kKeysOfMap).type).name;
    json["keys"] = value.tensors[kKeysOfMap].shape.at(0);
    if (value.kind == ValueKind::kMapSequence) json["items"] = map_count(value);
  } else {
    json["shape"] = value.tensors.at(0).shape;
  }
  return json;
}

Json inference_json(const Workload& workload, const Outcome& outcome, const Inference& inference) {
  Json json = {{"name", workload.name},
               {"ok", true},
               {"isa", outcome.isa},
               {"inputs", workload.input_labels.at(outcome.runs.size() - 1)},
               {"outputs", Json::array()},
               {"load_ms", outcome.load_time.count()},
               {"run_ms", outcome.runs.back().time.count()}};
  for (const Value& value : inference.outputs) json["outputs"].push_back(output_json(value));
  if (!inference.file.empty()) json["file"] = inference.file.string();
  if (!outcome.bench_times.empty()) {
    const Bench bench = summarize(outcome.bench_times);
    json["bench"] = {{"runs", outcome.bench_times.size()},
                     {"median_ms", bench.median},
                     {"min_ms", bench.fastest},
                     {"max_ms", bench.slowest}};
  }
  return json;
}

void print_inference(const Workload& workload, const Outcome& outcome, const Inference& inference) {
  fmt::print("{}: {} from {} ({}){}\n", workload.name, counted(inference.outputs.size(), "output"),
             workload.input_labels.at(outcome.runs.size() - 1), outcome.isa,
             inference.file.empty() ? "" : " -> " + inference.file.string());
  if (outcome.bench_times.empty()) return;
  const Bench bench = summarize(outcome.bench_times);
  fmt::print(
      "  load {:.3f} ms, first run {:.3f} ms, then {}: median {:.3f} ms, min {:.3f} ms, max {:.3f} ms\n",
      outcome.load_time.count(), outcome.runs.back().time.count(), counted(outcome.bench_times.size(), "run"),
      bench.median, bench.fastest, bench.slowest);
}

void check_one_run_each(const std::vector<Workload>& workloads) {
  for (const Workload& workload : workloads) {
    if (!workload.generated() && workload.job.inputs.size() > 1) {
      fail("{} has {}, but only one file of results: give it one -i", workload.name,
           counted(workload.job.inputs.size(), "input file"));
    }
  }
}

}  // namespace

int infer(const InferOptions& options, bool json) {
  if (options.device != "CPU" && options.device != "cpu")
    fail("the only device is CPU, not '{}'", options.device);
  if (options.results.empty() && !options.bench) fail("give a folder for the results with -r, or --bench");
  if (!options.seed.empty() && !parse_number<uint64_t>(options.seed))
    fail("--seed needs a whole number that is not negative, not '{}'", printable(options.seed));
  options.models.check(/*with_command=*/false);
  const Package package = choose_package(options.package);
  const TemporaryFolder scratch;
  const std::vector<Workload> workloads = prepare_workloads(options.models, scratch.path());
  check_one_run_each(workloads);
  create_folder(options.results);
  const std::vector<Outcome> outcomes = run_jobs(
      package, jobs_of(workloads),
      {.threads = options.models.threads, .bench = options.bench, .seed = options.seed}, scratch.path());

  int status = kDone;
  Json models = Json::array();
  for (size_t i = 0; i < workloads.size(); ++i) {
    try {
      const Inference inference = save_outputs(workloads[i], outcomes[i], options.results);
      models.push_back(inference_json(workloads[i], outcomes[i], inference));
      if (!json) print_inference(workloads[i], outcomes[i], inference);
    } catch (const Error& error) {
      note("error: {}: {}", workloads[i].name, error.what());
      models.push_back({{"name", workloads[i].name}, {"ok", false}, {"error", error.what()}});
      status = std::max(status, error.status());
    }
  }
  if (json) print_json({{"ok", status == kDone}, {"package", package.root.string()}, {"models", models}});
  return status;
}

}  // namespace tools
