#include "build/workload.hpp"

#include "runner/trace.hpp"
#include "stats/inputs.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/layout.hpp"
#include "support/process.hpp"

namespace tools::build {
namespace {

// NAME before each of the values.
std::vector<std::string> repeated(const std::string& name, const std::vector<std::string>& values) {
  std::vector<std::string> arguments;
  for (const std::string& value : values) append(arguments, {name, value});
  return arguments;
}

Process our_command(const std::string& name, std::vector<std::string> arguments, bool json) {
  if (json) arguments.insert(arguments.begin(), "--json");
  arguments.insert(arguments.begin(), layout::command(name));
  return {.arguments = std::move(arguments)};
}

Verdict judge(Process process, bool keeps_output) {
  Verdict verdict;
  if (keeps_output)
    process.on_line = [&](std::string_view line) { verdict.output.append(line).append("\n"); };
  const Exit exit = run_process(process);
  if (exit.status > kInconclusive)
    fail("{} {}", fs::path(process.arguments.front()).filename().string(), exit.describe());
  verdict.status = exit.status;
  return verdict;
}

Process collecting(const std::vector<std::string>& what, const fs::path& instrumented,
                   const fs::path& folder) {
  Process process = our_command("cc-collect", {"-o", folder / "stats", "--package", instrumented}, false);
  append(process.arguments, what);
  process.output_file = "/dev/null";
  return process;
}

std::vector<fs::path> collected(const Exit& exit, const fs::path& folder) {
  if (!exit.ok()) fail("nothing was built, because cc-collect {}", exit.describe());
  return stats::find_files({folder});
}

}  // namespace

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

std::vector<fs::path> collect(const std::vector<std::string>& what, const fs::path& instrumented,
                              const fs::path& folder) {
  if (what.empty()) return {};
  return collected(run_process(collecting(what, instrumented, folder)), folder);
}

std::vector<fs::path> collect_command(const Workload& workload, const fs::path& instrumented,
                                      const fs::path& folder) {
  if (workload.command.empty()) return {};
  Process process = collecting(workload.trailing_command(), instrumented, folder);
  process.repeats_input = true;
  // Results that it left behind could spare the runs that verify the package.
  const TemporaryFolder scratch;
  const Trace trace(std::move(process), scratch.path(), {folder});
  if (trace.exit().ok()) trace.undo();
  return collected(trace.exit(), folder);
}

Verdict verify(const Workload& workload, const fs::path& package, const fs::path& reference,
               const fs::path& toolchain, bool json) {
  Process process = our_command("cc-verify", {package, "--reference", reference}, json);
  std::vector<std::string>& arguments = process.arguments;
  if (!toolchain.empty()) append(arguments, {"--toolchain", toolchain});
  append(arguments, workload.model_options());
  append(arguments, workload.case_options());
  if (workload.peer) arguments.push_back(workload.peer->empty() ? "--peer" : "--peer=" + *workload.peer);
  append(arguments, workload.trailing_command());
  process.repeats_input = !workload.command.empty();
  return judge(std::move(process), json);
}

Verdict measure(std::vector<std::string> arguments, bool json) {
  return judge(our_command("cc-size", std::move(arguments), json), true);
}

}  // namespace tools::build
