// The accepted size of a product, kept in its repository. It is sorted and names no folder above that, so
// that its changes read well in a review.
#pragma once

#include <map>

#include "size/breakdown.hpp"

namespace tools::size {

struct Baseline {
  std::string target;
  std::set<int> machines;  // ELF machine numbers, which identify the target if there is no manifest
  std::string compiler;
  // Also programs. It is empty for a single file, whose name may change.
  std::set<std::string> libraries;
  Sizes total;
  bool has_ram = true;  // one from version 0.1 has neither that measure, nor `files` and `sections`
  std::map<std::string, Sizes> files;
  Sums sections;  // these three hold loaded bytes
  Sums sources;
  Sums symbols;  // not stored, since they would drown a review
  Sums ram_sources;
  Sums ram_symbols;
  GateSet gates;
  std::set<std::string> models;
};

// From the manifests, or else as the compilers signed the binaries. It may be empty.
std::string compiler_of(const Subject& subject);

Baseline baseline_of(const Subject& subject);

// Whether the file is a baseline in which a merge has left conflict markers.
bool is_baseline_in_conflict(const std::filesystem::path& file);

// These throw Error.
Baseline read_baseline(const std::filesystem::path& file);
void check_same_target(const std::filesystem::path& file, const Baseline& baseline, const Baseline& now);
void write_baseline(const std::filesystem::path& file, const Baseline& baseline);

}  // namespace tools::size
