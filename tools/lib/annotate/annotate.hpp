// cc-annotate DIR -o COPY: copy, configure, survey, plan, edit, publish.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tools::annotate {

struct Options {
  std::filesystem::path source;
  std::filesystem::path cmake_dir;  // relative to `source`
  std::filesystem::path output;
  std::vector<std::string> definitions;
  int jobs = 0;
  bool dry_run = false;
  bool check = false;
};

// Prints the report and returns the exit status.
int write_gated_copy(const Options& options, bool json);

}  // namespace tools::annotate
