// The accepted size of a package, kept in its repository. It is sorted and names no folder, so that its
// changes read well in a review.
#pragma once

#include <map>

#include "size/sizes.hpp"

namespace tools {

struct Baseline {
  std::string target;
  std::string compiler;
  Sizes total;
  std::map<std::string, int64_t> sources;  // section bytes
  GateSet gates;
  std::set<std::string> models;
};

Baseline baseline_of(const Subject& subject);

// These throw Error.
Baseline read_baseline(const std::filesystem::path& file);
void write_baseline(const std::filesystem::path& file, const Baseline& baseline);

}  // namespace tools
