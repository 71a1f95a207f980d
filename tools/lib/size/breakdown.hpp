// Where the bytes are.
#pragma once

#include "size/sizes.hpp"

namespace tools::size {

struct Share {
  std::string name;
  int64_t bytes = 0;
};

// The rows add up to the size of the counted files (see Library::counts), and the largest comes first.
struct Breakdown {
  std::string by;
  std::vector<Share> rows;
};

// Throws Error unless `by` is section, folder, source, symbol, gate or model.
void check_breakdown_name(const std::string& by);

Breakdown break_down(const Subject& subject, const std::string& by);

}  // namespace tools::size
