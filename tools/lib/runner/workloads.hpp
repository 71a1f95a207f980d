// The jobs that run the models of a command line, each with its inputs.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "runner/jobs.hpp"
#include "runner/model_options.hpp"

namespace tools {

struct Workload {
  std::string name;
  Job job;
  std::vector<std::string> input_labels{};  // for each of the job's inputs, where it came from
  // Why the job has no inputs. Such a job is still run, since the runtime gives the best error message for a
  // bad model.
  std::string obstacle{};

  [[nodiscard]] bool generated() const { return job.until_one_works; }
  // The failure's message, with advice if generated inputs may be the cause.
  [[nodiscard]] std::string explain(const Outcome& outcome, const Failure& failure) const;
};

// Writes each model's inputs into `folder`. Throws Error for bad inputs or shapes.
std::vector<Workload> prepare_workloads(const ModelOptions& options, const std::filesystem::path& folder);

// The same for a model that was given together with others, whose arrays and shapes it leaves unused.
Workload prepare_workload(const ModelUse& use, const std::filesystem::path& folder);

std::vector<Job> jobs_of(const std::vector<Workload>& workloads);

}  // namespace tools
