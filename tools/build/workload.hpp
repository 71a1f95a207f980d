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

// NAME before each of the values.
std::vector<std::string> repeated(const std::string& name, const std::vector<std::string>& values);
std::string peer_option(const std::string& peer);
void append(std::vector<std::string>& arguments, const std::vector<std::string>& more);

struct Verdict {
  int status = 0;
  std::string json;  // the command's report, if it was asked for; otherwise the command printed its own
};

// Runs one of our commands. Throws Error if it crashes.
Verdict run_command(const std::string& name, std::vector<std::string> arguments, bool json);

// Runs cc-collect with `what` as its last arguments, and returns the stats files. Throws Error.
std::vector<std::filesystem::path> collect(const std::vector<std::string>& what,
                                           const std::filesystem::path& instrumented,
                                           const std::filesystem::path& folder);

Verdict verify(const Workload& workload, const std::filesystem::path& package,
               const std::filesystem::path& reference, bool json);

Verdict compare_sizes(const std::filesystem::path& package, const std::filesystem::path& reference,
                      bool json);

}  // namespace tools::build
