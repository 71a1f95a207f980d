#pragma once

#include "runner/workloads.hpp"

namespace tools {

struct InferOptions {
  ModelOptions models;
  std::filesystem::path results;
  std::filesystem::path package;
  std::string device = "CPU";
  std::string seed;
  bool bench = false;
};

// Runs every model, even after one has failed, and prints the report. Returns the exit status.
int infer(const InferOptions& options, bool json);

}  // namespace tools
