// Projects whose gates come from cc-annotate.
#pragma once

#include "builder/recipe.hpp"
#include "policy/evidence.hpp"

namespace tools::build {

// Runs cc-annotate on the recipe's project, and returns the copy, which is in the cache.
std::filesystem::path annotate_into_cache(const Recipe& recipe);

struct Cuts {
  policy::GateMap map;
  policy::Evidence evidence;
  std::string policy;

  // The text of the header that defines each gate: a cut gate stops the program, and a kept one does nothing.
  [[nodiscard]] std::string header() const;
  // The gates that, given to the same policy, lead to the same cuts.
  [[nodiscard]] GateSet roots() const;
};

Cuts choose_cuts(const std::filesystem::path& copy, const policy::Rules& rules,
                 const std::vector<std::filesystem::path>& stats_files);

}  // namespace tools::build
