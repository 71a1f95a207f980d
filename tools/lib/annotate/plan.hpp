// Turns what the surveys saw into the map of gates and the edits that insert them.
#pragma once

#include "annotate/sighting.hpp"

namespace tools::annotate {

struct Skip {
  std::string file;
  int line = 0;
  std::string name;  // empty for a whole file
  std::string reason;
};

// Text to insert, by offset.
using Insertions = std::multimap<size_t, std::string>;

struct Plan {
  policy::GateMap map;
  std::map<std::string, Insertions> edits;  // by file
  std::vector<Skip> skipped;
  size_t too_small = 0;
};

Plan make_plan(const std::string& project, const Sightings& sightings);

}  // namespace tools::annotate
