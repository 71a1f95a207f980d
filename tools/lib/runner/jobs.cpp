#include "runner/jobs.hpp"

#include <algorithm>
#include <span>

#include "model/peer_faults.hpp"
#include "model/rewire.hpp"
#include "runner/emulation.hpp"
#include "runner/protocol.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace tools {
namespace {

std::string_view take_word(std::string_view& line) {
  const std::string_view word = line.substr(0, line.find(' '));
  line.remove_prefix(std::min(word.size() + 1, line.size()));
  return word;
}

Milliseconds take_time(std::string_view& line) {
  return std::chrono::nanoseconds(parse_number<int64_t>(take_word(line)).value_or(0));
}

// Messages quote names from the model.
std::string message_text(std::string_view escaped) {
  std::vector<std::string> lines = split(escaped, kEscapedNewline);
  for (std::string& line : lines) line = printable(line);
  return join(lines, "\n");
}

// One process of cc-runner: its arguments, and what its answers mean.
class Conversation {
 public:
  Conversation(std::span<const Job> jobs, const RunSettings& settings, fs::path folder)
      : jobs_(jobs), settings_(settings), folder_(std::move(folder)) {}

  // Runs the process. Returns an outcome for each job, up to and including any that crashed it.
  std::vector<Outcome> hold(const Runner& runner) {
    create_folder(folder_);
    const Exit exit = run_process({.arguments = arguments(runner),
                                   .environment = settings_.environment,
                                   .on_line = [this](std::string_view line) { hear(line); },
                                   .timeout = settings_.timeout});
    if (!fatal_.empty()) throw Error(fatal_);
    std::error_code missing;
    if (!code_file_.empty() && !fs::equivalent(code_file_, runner.library, missing)) {
      throw Error(
          fmt::format("the code that ran is that of {}, not of {}", code_file_, runner.library.string()),
          kCheckFailed);
    }
    if (!exit.ok() || outcomes_.empty()) add_crash({std::nullopt, "the process " + exit.describe()});
    return std::move(outcomes_);
  }

 private:
  [[nodiscard]] fs::path output_file(size_t job, size_t run) const {
    return folder_ / fmt::format("outputs-{}-{}", job, run);
  }

  [[nodiscard]] std::vector<std::string> arguments(const Runner& runner) const {
    std::vector<std::string> words = runner.command;
    if (!settings_.seed.empty()) words.insert(words.end(), {"option", "seed=" + settings_.seed});
    if (!settings_.optimize) words.insert(words.end(), {"option", "optimize=0"});
    if (settings_.threads)
      words.insert(words.end(), {"option", fmt::format("threads={}", *settings_.threads)});
    if (!settings_.isa.empty()) words.insert(words.end(), {"option", "isa=" + settings_.isa});
    for (size_t index = 0; index < jobs_.size(); ++index) {
      const Job& job = jobs_[index];
      words.insert(words.end(), {"load", job.model});
      for (size_t run = 0; run < job.inputs.size(); ++run) {
        words.insert(words.end(),
                     {job.until_one_works ? "retry" : "run", job.inputs[run], output_file(index, run)});
      }
      if (settings_.bench) words.emplace_back("bench");
    }
    return words;
  }

  [[nodiscard]] bool awaits_run() const {
    if (outcomes_.empty() || outcomes_.back().load_failure) return false;
    const Job& job = jobs_[outcomes_.size() - 1];
    const std::vector<Run>& runs = outcomes_.back().runs;
    if (job.until_one_works && !runs.empty() && !runs.back().failure) return false;
    return runs.size() < job.inputs.size();
  }

  [[nodiscard]] bool awaits_bench() const {
    if (!settings_.bench || outcomes_.empty()) return false;
    const Outcome& last = outcomes_.back();
    return !last.runs.empty() && !last.runs.back().failure && last.bench_times.empty();
  }

  void hear(std::string_view line) {
    const std::string_view answer = take_word(line);
    if (answer == "library") {
      code_file_ = replace_all(std::string(line), {&kEscapedNewline, 1}, "\n");
    } else if (answer == "loaded") {
      outcomes_.emplace_back().load_time = take_time(line);
      outcomes_.back().isa = line;
    } else if (answer == "ran" && awaits_run()) {
      std::vector<Run>& runs = outcomes_.back().runs;
      runs.push_back({std::nullopt, output_file(outcomes_.size() - 1, runs.size()), take_time(line)});
    } else if (answer == "timed" && !outcomes_.empty()) {
      outcomes_.back().bench_times.push_back(take_time(line));
    } else if (answer == "failed") {
      const int code = parse_number<int>(take_word(line)).value_or(WHITTLE_RUN_FAILED);
      add_failure({static_cast<whittle_code>(code), message_text(without_model_path(line))});
    } else if (answer == "fatal") {
      fatal_ = message_text(line);
    }
  }

  // The runtime starts an error at load with the file's path, but our reports already name the model.
  [[nodiscard]] std::string_view without_model_path(std::string_view message) const {
    if (outcomes_.size() >= jobs_.size()) return message;
    const std::string start = jobs_[outcomes_.size()].model.string() + ": ";
    return message.substr(message.starts_with(start) ? start.size() : 0);
  }

  void add_failure(const Failure& failure) {
    if (awaits_run()) {
      outcomes_.back().runs.push_back({failure});
    } else if (awaits_bench()) {
      outcomes_.back().runs.back().failure = failure;
    } else {
      outcomes_.emplace_back().load_failure = failure;
    }
  }

  void add_crash(const Failure& crash) {
    if (outcomes_.size() < jobs_.size() || awaits_run()) {
      add_failure(crash);
    } else if (outcomes_.back().runs.empty()) {
      outcomes_.back().load_failure = crash;
    } else {
      outcomes_.back().runs.back().failure = crash;  // a crash at exit, which an application would have too
    }
  }

  std::span<const Job> jobs_;
  const RunSettings& settings_;
  fs::path folder_;
  std::vector<Outcome> outcomes_;
  std::string code_file_;
  std::string fatal_;
};

void adapt_for_peer(const std::string& version, Job& job, RunSettings& settings, const fs::path& folder) {
  Workarounds found = find_workarounds(job.model, version);
  if (found.needs_one_thread) settings.threads = 1;
  if (found.nodes.empty()) return;
  const Model model = read_model(job.model);
  Rewiring rewiring{{}, {}, std::move(found.nodes)};
  for (const Port& port : model.outputs) rewiring.outputs.push_back(port.name);
  job.model = write_rewired(job.model, model, rewiring, folder);
}

}  // namespace

bool Failure::is_bad_input() const {
  return code == WHITTLE_INVALID_ARGUMENT || code == WHITTLE_IO_ERROR || code == WHITTLE_INVALID_MODEL;
}

int Failure::exit_status() const {
  return is_bad_input() || code == WHITTLE_NOT_IMPLEMENTED || code == WHITTLE_RUN_FAILED ? kBadInput
                                                                                         : kCheckFailed;
}

std::optional<Failure> Outcome::failure(const Job& job) const {
  if (load_failure || runs.empty()) return load_failure;
  const std::optional<Failure>& last = runs.back().failure;
  const bool crashed = last && !last->code;
  if (crashed || (job.until_one_works && !last)) return last;
  const auto failed = std::ranges::find_if(runs, [](const Run& run) { return run.failure.has_value(); });
  return failed == runs.end() ? std::nullopt : failed->failure;
}

Runner runner_of(const Package& package) {
  const fs::path library = package.runtime_library();
  Runner runner{runner_command(package), library};
  runner.command.push_back(library);
  return runner;
}

std::vector<Outcome> run_jobs(const Package& package, const std::vector<Job>& jobs,
                              const RunSettings& settings, const fs::path& folder) {
  return run_jobs(runner_of(package), jobs, settings, folder);
}

std::vector<Outcome> run_jobs(const Runner& runner, const std::vector<Job>& jobs, const RunSettings& settings,
                              const fs::path& folder) {
  std::vector<Job> adapted = jobs;
  RunSettings chosen = settings;
  for (size_t i = 0; i < jobs.size() && !runner.peer_version.empty(); ++i)
    adapt_for_peer(runner.peer_version, adapted[i], chosen, folder / fmt::format("model-{}", i));
  std::vector<Outcome> outcomes;
  while (outcomes.size() < jobs.size()) {
    const std::span<const Job> remaining = std::span(adapted).subspan(outcomes.size());
    Conversation conversation(remaining, chosen, folder / std::to_string(outcomes.size()));
    std::ranges::move(conversation.hold(runner), std::back_inserter(outcomes));
  }
  return outcomes;
}

}  // namespace tools
