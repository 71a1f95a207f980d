// One run of a command with one build, and all that came of it.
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
  // Each file that it changed, and a copy, which is an empty path if it was removed. Names are relative to
  // the working folder, start with {pkg}, or are absolute.
  std::map<fs::path, fs::path> files{};
  std::set<fs::path> shared{};  // the names of those that another program appended to meanwhile
};

// Runs a command with one build after another. Each run finds the same files and standard input.
class Stage {
 public:
  Stage(std::vector<std::string> command, std::string isa);

  // Takes back what the last run did to files, and leaves what this one does.
  Side run(const std::string& name, const Package& package);

 private:
  std::vector<std::string> command_;
  std::string isa_;
  TemporaryFolder scratch_;
  std::optional<Trace> last_;
  int runs_ = 0;
};

}  // namespace tools
