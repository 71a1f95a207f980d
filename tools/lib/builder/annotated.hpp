// Projects whose gates come from cc-annotate.
#pragma once

#include "builder/trimming.hpp"
#include "policy/evidence.hpp"

namespace tools::build {

// Runs cc-annotate on the recipe's project, and returns the copy, which is in the cache.
std::filesystem::path annotate_into_cache(const Recipe& recipe);

// What the provable cuts alone make of a project.
struct Uncut {
  Sizes sizes;
  Sizes with_app;  // an estimate for the shared libraries, if the recipe names no users
};

struct Cuts {
  policy::GateMap map;
  policy::Evidence evidence;
  std::string policy;
  std::optional<Uncut> uncut{};  // unless the policy is none

  // The text of the header that defines each gate: a cut gate stops the program, and a kept one does nothing.
  [[nodiscard]] std::string header() const;
  // The gates that, given to the same policy, lead to the same cuts.
  [[nodiscard]] GateSet roots() const;
  // The plain names of the functions among those.
  [[nodiscard]] Names reached_functions() const;
  [[nodiscard]] Cuts without_cuts() const;
};

// The header for an instrumented build, in which each gate records that it was reached.
std::string recording_header(const policy::GateMap& map);

// A policy that cuts first builds the project with every gate kept, to measure what each costs.
Cuts choose_cuts(const Recipe& recipe, const policy::Rules& rules,
                 const std::vector<std::filesystem::path>& stats_files);

// Puts gates into the dependencies that FetchContent has brought into the build folder.
void gate_fetched_sources(const std::filesystem::path& copy, const std::filesystem::path& binary_dir);

}  // namespace tools::build
