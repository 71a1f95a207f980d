#include "build/model_steps.hpp"

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/layout.hpp"
#include "support/process.hpp"

namespace tools::build {
namespace {

void append_workload(const Workload& workload, std::vector<std::string>& arguments) {
  for (const std::string& model : workload.models) arguments.insert(arguments.end(), {"-m", model});
  for (const std::string& input : workload.inputs) arguments.insert(arguments.end(), {"-i", input});
  for (const std::string& shape : workload.shapes) arguments.insert(arguments.end(), {"--shape", shape});
}

Verdict run_check(std::vector<std::string> arguments, const fs::path& reference, bool json) {
  if (!reference.empty()) arguments.insert(arguments.end(), {"--reference", reference});
  Verdict verdict;
  Process process{.arguments = std::move(arguments)};
  if (json) {
    process.arguments.emplace_back("--json");
    process.on_line = [&](std::string_view line) { verdict.json.append(line).append("\n"); };
  }
  const Exit exit = run_process(process);
  if (exit.status > kBadInput) fail("{} {}", process.arguments.front(), exit.describe());
  verdict.status = exit.status;
  return verdict;
}

}  // namespace

void collect(const Workload& workload, const fs::path& instrumented, const fs::path& folder) {
  std::vector<std::string> arguments = {layout::command("cc-collect"), "-o", folder / "stats"};
  append_workload(workload, arguments);
  if (!instrumented.empty()) arguments.insert(arguments.end(), {"--package", instrumented});
  const Exit exit = run_process({.arguments = arguments, .output_file = "/dev/null"});
  if (!exit.ok()) fail("nothing was built, because cc-collect {}", exit.describe());
}

Verdict verify(const Workload& workload, const fs::path& package, const fs::path& reference, bool json) {
  std::vector<std::string> arguments = {layout::command("cc-verify"), package};
  append_workload(workload, arguments);
  return run_check(arguments, reference, json);
}

Verdict compare_sizes(const fs::path& package, const fs::path& reference, bool json) {
  return run_check({layout::command("cc-size"), fs::absolute(package)}, reference, json);
}

}  // namespace tools::build
