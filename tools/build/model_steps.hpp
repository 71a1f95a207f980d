// The other commands that `cc-build -m` runs before and after it builds.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tools::build {

struct Workload {
  std::vector<std::string> models;
  std::vector<std::string> inputs;
  std::vector<std::string> shapes;
};

struct Verdict {
  int status = 0;
  std::string json;  // the command's report, if it was asked for; otherwise the command printed its own
};

// Writes stats into `folder`, with the installed runtime unless `instrumented` is given. Throws Error.
void collect(const Workload& workload, const std::filesystem::path& instrumented,
             const std::filesystem::path& folder);

Verdict verify(const Workload& workload, const std::filesystem::path& package,
               const std::filesystem::path& reference, bool json);

Verdict compare_sizes(const std::filesystem::path& package, const std::filesystem::path& reference,
                      bool json);

}  // namespace tools::build
