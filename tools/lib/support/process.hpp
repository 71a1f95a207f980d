// Running other programs.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tools {

using Environment = std::map<std::string, std::string>;

struct Process {
  std::vector<std::string> arguments;  // the first is looked up in the child's PATH
  Environment environment{};           // on top of ours
  std::filesystem::path folder{};      // default: ours

  // An interactive child shares our terminal and standard input. Any other reads `input_file`, and leads a
  // process group, so that a signal or a timeout reaches all that it started.
  bool interactive = false;
  std::filesystem::path input_file = "/dev/null";
  // Overrides `input_file`. Every child with this set reads our standard input from its start, even if that
  // is a pipe. A terminal counts as empty.
  bool repeats_input = false;

  // Where standard output goes: appended to a file, handed to a function line by line, or to our stderr.
  // Default: to our stdout.
  std::filesystem::path output_file{};
  std::function<void(std::string_view line)> on_line{};
  bool output_to_stderr = false;

  // Where standard error goes: appended to a file, or along with standard output. Default: to our stderr.
  std::filesystem::path error_file{};
  bool errors_to_output = false;

  std::optional<std::chrono::duration<double>> timeout{};

  // Its orphaned descendants become our children, and are reaped while it runs.
  bool adopts_orphans = false;
};

struct Exit {
  int status = 0;  // as a shell reports it: 128 + the signal, if one killed it
  int signal = 0;
  bool timed_out = false;

  [[nodiscard]] bool ok() const { return status == 0; }
  // "exited with status 3", "was killed by signal 11 (Segmentation fault)" or "timed out".
  [[nodiscard]] std::string describe() const;
};

// Waits for the program. Throws Error if it cannot start. SIGINT, SIGTERM and SIGHUP are passed on to it, and
// throw Interrupted once it has ended; a second signal kills it. An interactive program that handles the
// signal and exits, as a server does, has ended normally.
Exit run_process(const Process& process);

// The file that this command name stands for, by our PATH if it has no folder; empty if there is none.
std::filesystem::path find_program(const std::string& name);

// Empty if unset.
std::string environment_variable(const char* name);

}  // namespace tools
