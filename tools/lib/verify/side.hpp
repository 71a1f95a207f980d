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

// Runs a command with one build after another. Each run finds the same files and standard input.
class Stage {
 public:
  Stage(std::vector<std::string> command, std::string isa);

  // Undoes the previous run's changes to files first. This run's changes stay.
  Side run(const std::string& name, const Package& package);

 private:
  std::vector<std::string> command_;
  std::string isa_;
  TemporaryFolder scratch_;
  std::optional<Trace> last_;
  int runs_ = 0;
};

}  // namespace tools
