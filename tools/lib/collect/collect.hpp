// Records the gates that models need, or that a command passes.
#pragma once

#include "collect/run_records.hpp"
#include "package/stand_in.hpp"
#include "runner/workloads.hpp"

namespace tools {

// How a command is run.
enum class Staging : uint8_t {
  kAsGiven,
  kOutputToStderr,
  // Runs the command as verification will: it reads our standard input from the start, and its output is
  // dropped. Its changes to files are undone afterwards, or the verifying runs might reuse its results and
  // skip the work.
  kRehearsal,
};

struct CollectRequest {
  std::filesystem::path prefix;
  ModelOptions models{};
  std::vector<std::filesystem::path> cases{};
  std::vector<std::string> command{};
  std::filesystem::path package{};
  std::filesystem::path collector_folder{};
  std::string api{};
  Staging staging = Staging::kAsGiven;
  RunRecords records{};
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
  Displacement displaced{};
};

// Throws Error if nothing was recorded, or a gate was lost.
Collected collect(const CollectRequest& request);

}  // namespace tools
