// The options -m, -i, --shape and --threads, and the jobs that they describe.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "runner/jobs.hpp"
#include "support/command_line.hpp"

namespace tools {

struct ModelOptions {
  std::vector<std::filesystem::path> models;
  std::vector<std::filesystem::path> inputs;
  std::vector<std::string> shapes;
  std::optional<int> threads;

  void add_to(CommandLine& command_line);
  // Throws Error for a model that cannot be read, or options that do not go together.
  void check(bool with_command) const;
};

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

// Writes each model's inputs into `folder`. One -i serves every model that it has arrays for; several go to
// the models in order, or all to a single model. Throws Error for bad inputs or shapes.
std::vector<Workload> prepare_workloads(const ModelOptions& options, const std::filesystem::path& folder);

std::vector<Job> jobs_of(const std::vector<Workload>& workloads);

}  // namespace tools
