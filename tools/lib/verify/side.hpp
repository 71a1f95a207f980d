// A side is one run of a command with one build: its output, its trace and the files that it changed.
#pragma once

#include <map>

#include "verify/evidence.hpp"

namespace tools {

struct Side {
  std::string name;  // such as "package"
  fs::path root;
  fs::path output;
  fs::path errors;
  Trace trace;
  Evidence evidence{};
  // Maps each changed file to a copy of it, or to an empty path if it was removed. Names are relative to the
  // working folder, start with {pkg}, or are absolute.
  std::map<fs::path, fs::path> files{};
  std::set<fs::path> shared{};  // files that another program appended to during the run
};

// Whether the file is a visible one in the working folder, or is in a path that the command line names.
// Other files may be results too, but are more often caches, logs and leftovers.
bool is_surely_result(const fs::path& name, const std::vector<std::string>& command);

// Runs a command with one build after another. Each run finds the same files and standard input.
class Stage {
 public:
  Stage(std::vector<std::string> command, std::string isa);

  // Undoes the previous run's changes to files first. This run's changes stay.
  Side run(const std::string& name, const Package& package);
  // The same with the program's own onnxruntime, or with `peer` if that is a library. The package only stands
  // for {pkg} in the arguments.
  Side run_on_onnxruntime(const Package& package, const std::string& peer);

 private:
  fs::path next_folder();
  Side finish(const std::string& name, const Package& package, Process process, const fs::path& folder);

  std::vector<std::string> command_;
  std::string isa_;
  TemporaryFolder scratch_;
  std::optional<Trace> last_;
  int runs_ = 0;
};

}  // namespace tools
