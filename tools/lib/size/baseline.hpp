// The accepted size of a package, kept in its repository. It is sorted and names no folder, so that its
// changes read well in a review.
#pragma once

#include <map>

#include "size/sizes.hpp"

namespace tools::size {

struct Baseline {
  std::string target;
  std::set<int> machines;  // ELF machine numbers, which identify the target if there is no manifest
  std::string compiler;
  std::set<std::string>
      libraries;  // also programs, by path; empty when measuring a single file, whose name may change
  Sizes total;
  std::map<std::string, int64_t> sources;  // section bytes
  GateSet gates;
  std::set<std::string> models;
};

Baseline baseline_of(const Subject& subject);

// These throw Error.
Baseline read_baseline(const std::filesystem::path& file);
void check_same_target(const std::filesystem::path& file, const Baseline& baseline, const Baseline& now);
void write_baseline(const std::filesystem::path& file, const Baseline& baseline);

}  // namespace tools::size
