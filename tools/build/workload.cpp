#include "build/workload.hpp"

#include "stats/inputs.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/layout.hpp"
#include "support/process.hpp"

namespace tools::build {
namespace {

std::vector<std::string> package_options(const fs::path& package, const fs::path& reference) {
  std::vector<std::string> arguments = {fs::absolute(package)};
  if (!reference.empty()) append(arguments, {"--reference", reference});
  return arguments;
}

}  // namespace

std::vector<std::string> repeated(const std::string& name, const std::vector<std::string>& values) {
  std::vector<std::string> arguments;
  for (const std::string& value : values) append(arguments, {name, value});
  return arguments;
}

std::string peer_option(const std::string& peer) { return peer.empty() ? "--peer" : "--peer=" + peer; }

void append(std::vector<std::string>& arguments, const std::vector<std::string>& more) {
  arguments.insert(arguments.end(), more.begin(), more.end());
}

std::vector<std::string> Workload::model_options() const {
  std::vector<std::string> arguments = repeated("-m", models);
  append(arguments, repeated("-i", inputs));
  append(arguments, repeated("--shape", shapes));
  return arguments;
}

std::vector<std::string> Workload::case_options() const { return repeated("--cases", cases); }

std::vector<std::string> Workload::trailing_command() const {
  std::vector<std::string> arguments = command;
  if (!command.empty()) arguments.insert(arguments.begin(), "--");
  return arguments;
}

Verdict run_command(const std::string& name, std::vector<std::string> arguments, bool json) {
  Verdict verdict;
  if (json) arguments.insert(arguments.begin(), "--json");
  arguments.insert(arguments.begin(), layout::command(name));
  Process process{.arguments = std::move(arguments)};
  if (json) process.on_line = [&](std::string_view line) { verdict.json.append(line).append("\n"); };
  (void)std::fflush(stdout);
  const Exit exit = run_process(process);
  if (exit.status > kBadInput) fail("{} {}", name, exit.describe());
  verdict.status = exit.status;
  return verdict;
}

std::vector<fs::path> collect(const std::vector<std::string>& what, const fs::path& instrumented,
                              const fs::path& folder) {
  if (what.empty()) return {};
  std::vector<std::string> arguments = {layout::command("cc-collect"), "-o", folder / "stats", "--package",
                                        instrumented};
  append(arguments, what);
  const Exit exit = run_process({.arguments = arguments, .output_file = "/dev/null"});
  if (!exit.ok()) fail("nothing was built, because cc-collect {}", exit.describe());
  return stats::find_files({folder});
}

Verdict verify(const Workload& workload, const fs::path& package, const fs::path& reference, bool json) {
  std::vector<std::string> arguments = package_options(package, reference);
  append(arguments, workload.model_options());
  append(arguments, workload.case_options());
  if (workload.peer) arguments.push_back(peer_option(*workload.peer));
  append(arguments, workload.trailing_command());
  return run_command("cc-verify", arguments, json);
}

Verdict compare_sizes(const fs::path& package, const fs::path& reference, bool json) {
  return run_command("cc-size", package_options(package, reference), json);
}

}  // namespace tools::build
