// cc-build --config: builds and verifies the packages of a whittle.json, and checks their sizes.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tools::build {

struct Release {
  std::filesystem::path config;
  std::vector<std::string> only;
  std::filesystem::path reports;
  std::filesystem::path baselines;  // a folder with NAME.json for each package, in place of its own baseline
  std::vector<std::string> max_growth;  // for the packages that set none
  bool update_baseline = false;
};

// A package that fails does not stop the others. Prints the report and returns the worst exit status.
int make_release(Release release, bool allow_unverified, bool json);

}  // namespace tools::build
