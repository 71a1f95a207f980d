#pragma once

#include "runner/workloads.hpp"

namespace tools {

struct CollectOptions {
  std::filesystem::path prefix;
  ModelOptions models;
  std::vector<std::filesystem::path> cases;
  std::vector<std::string> command;
  std::filesystem::path package;
  std::filesystem::path collector_folder;
};

// Records the gates that the models or the command pass, and prints the report. Returns the exit status.
int collect(const CollectOptions& options, bool json);

}  // namespace tools
