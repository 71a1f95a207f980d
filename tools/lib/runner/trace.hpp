// Runs a command under cc-tracer, to learn what it did and to be able to undo its changes to files.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "runner/trace_records.hpp"
#include "support/files.hpp"
#include "support/process.hpp"

namespace tools {

class Trace {
 public:
  // `folder` is for this trace alone, and must outlive it. What the command does in the cache and in the
  // `ignored` folders is neither listed nor undone. Throws Error if the command cannot start.
  Trace(Process process, const fs::path& folder, const std::vector<fs::path>& ignored);

  [[nodiscard]] const Exit& exit() const { return exit_; }
  [[nodiscard]] const std::vector<std::string>& records(TraceRecord kind) const;

  // The files and links that the command created, wrote or removed. Call this before undo().
  [[nodiscard]] std::vector<fs::path> changed_files() const;

  // The files that both the command and another program appended to during the run.
  [[nodiscard]] std::vector<fs::path> shared_files() const;

  // Puts back what was there before, except in shared files. Throws Error.
  void undo() const;

 private:
  // Maps each touched path to the place where its earlier state is saved.
  [[nodiscard]] std::map<fs::path, fs::path> saved() const;

  fs::path folder_;
  Exit exit_;
  std::map<TraceRecord, std::vector<std::string>> records_;
};

}  // namespace tools
