// Records the gates that models need, or that a command passes.
#pragma once

#include "runner/workloads.hpp"

namespace tools {

// How a command is run.
enum class Staging : uint8_t {
  kAsGiven,
  kOutputToStderr,
  // As cc-verify will run it: on our standard input from its start, and with its files put back afterwards,
  // since results that it left behind could spare the runs that verify. Its output is dropped.
  kRehearsal,
};

struct CollectRequest {
  std::filesystem::path prefix;
  ModelOptions models{};
  std::vector<std::filesystem::path> cases{};
  std::vector<std::string> command{};
  std::filesystem::path package{};
  std::filesystem::path collector_folder{};
  Staging staging = Staging::kAsGiven;
};

struct Collected {
  struct Model {
    std::string name;
    bool ran;
  };

  std::vector<std::filesystem::path> files;
  size_t gates = 0;
  std::vector<Model> models{};
  Exit exit{};  // of the command
};

// Throws Error if nothing was recorded, or a gate was lost.
Collected collect(const CollectRequest& request);

}  // namespace tools
