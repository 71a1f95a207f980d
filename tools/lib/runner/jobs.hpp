// Runs models in a package's library, in a process of their own.
#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "package/package.hpp"
#include "support/process.hpp"
#include "values/value.hpp"

namespace tools {

// The timeout for runs of small test cases.
constexpr std::chrono::seconds kHangsAfter{300};

struct Job {
  std::filesystem::path model;
  std::vector<std::filesystem::path> inputs{};  // value files, one for each run
  bool until_one_works = false;                 // the inputs are guesses
};

struct RunSettings {
  std::optional<int> threads{};
  std::string isa{};  // default: the library's choice
  bool bench = false;
  Environment environment{};
  std::optional<std::chrono::seconds> timeout{};  // for all the jobs together
  // The seed for random operators. It is fixed by default, so that runs can be compared. If it is empty, the
  // library chooses.
  std::string seed = "0";
  bool optimize = true;
};

// A program that speaks the protocol of protocol.hpp, and the library that it must run models in.
struct Runner {
  std::vector<std::string> command;
  std::filesystem::path library{};
  // Only of onnxruntime, which is given models in the forms of model/peer_faults.hpp.
  std::string peer_version{};
};

// Throws Error if the package has no runtime, or cannot run here.
Runner runner_of(const Package& package);

struct Failure {
  std::optional<whittle_code> code;  // nothing if the process crashed or hung
  std::string message;

  // Whether the model or its inputs are at fault, not the package.
  [[nodiscard]] bool is_bad_input() const;
  [[nodiscard]] int exit_status() const;
};

using Milliseconds = std::chrono::duration<double, std::milli>;

struct Run {
  std::optional<Failure> failure{};
  std::filesystem::path outputs{};  // a value file
  Milliseconds time{};
};

struct Outcome {
  std::optional<Failure> load_failure;
  std::string isa;
  Milliseconds load_time{};
  std::vector<Run> runs;  // in the order of the inputs; fewer after a crash, or once a guess has worked
  std::vector<Milliseconds> bench_times;

  // Why the model did not load or run. If the inputs are guesses and all failed, this is the first failure.
  [[nodiscard]] std::optional<Failure> failure(const Job& job) const;
};

// All jobs share one process, unless one crashes it. Output files go into `folder`. Throws Error if the
// library cannot be loaded, or if the code that was loaded is not the package's.
std::vector<Outcome> run_jobs(const Runner& runner, const std::vector<Job>& jobs, const RunSettings& settings,
                              const std::filesystem::path& folder);
std::vector<Outcome> run_jobs(const Package& package, const std::vector<Job>& jobs,
                              const RunSettings& settings, const std::filesystem::path& folder);

}  // namespace tools
