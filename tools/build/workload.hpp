// What a package is for, and the other commands that cc-build runs with it before and after it builds.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace tools::build {

struct Workload {
  std::vector<std::string> models;
  std::vector<std::string> inputs;
  std::vector<std::string> shapes;
  std::vector<std::string> cases;
  std::vector<std::string> command;
  std::optional<std::string> peer;  // what --peer names, which may be nothing

  [[nodiscard]] bool empty() const { return models.empty() && cases.empty() && command.empty(); }
  // The options -m, -i and --shape.
  [[nodiscard]] std::vector<std::string> model_options() const;
  [[nodiscard]] std::vector<std::string> case_options() const;
  [[nodiscard]] std::vector<std::string> trailing_command() const;
};

void append(std::vector<std::string>& arguments, const std::vector<std::string>& more);

struct Verdict {
  int status = 0;
  std::string output;  // what the command printed, if that was kept
};

// Runs cc-collect with `what` as its last arguments, and returns the stats files. Throws Error.
std::vector<std::filesystem::path> collect(const std::vector<std::string>& what,
                                           const std::filesystem::path& instrumented,
                                           const std::filesystem::path& folder);

// The same for the workload's command. It reads our standard input from the start, as it will in verify().
std::vector<std::filesystem::path> collect_command(const Workload& workload,
                                                   const std::filesystem::path& instrumented,
                                                   const std::filesystem::path& folder);

// Runs cc-verify, and keeps its report only if that is JSON. Throws Error if it crashes.
Verdict verify(const Workload& workload, const std::filesystem::path& package,
               const std::filesystem::path& reference, const std::filesystem::path& toolchain, bool json);

// Runs cc-size, and keeps its report. Throws Error if it crashes.
Verdict measure(std::vector<std::string> arguments, bool json);

}  // namespace tools::build
