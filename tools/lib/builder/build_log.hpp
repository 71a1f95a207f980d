// Runs the steps of a build. Their output goes to a file, and only progress reaches the terminal.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "support/process.hpp"

namespace tools::build {

struct StepResult {
  Exit exit;
  std::vector<std::string> lines;  // without those that only show progress
};

class BuildLog {
 public:
  // Empties the file.
  explicit BuildLog(std::filesystem::path file);

  StepResult run(const std::vector<std::string>& arguments, const Environment& environment);

  // If the step failed, throws Error with the last lines of its output.
  void check(const StepResult& result, const std::string& step) const;

  [[nodiscard]] const std::filesystem::path& file() const { return file_; }

 private:
  std::filesystem::path file_;
};

}  // namespace tools::build
