// Where the bytes are, and how that differs from another build.
#pragma once

#include <map>

#include "size/subject.hpp"

namespace tools::size {

// Bytes by label.
using Sums = std::map<std::string, int64_t>;

struct Share {
  std::string name;
  int64_t bytes = 0;
  int64_t before = 0;

  [[nodiscard]] int64_t growth() const { return bytes - before; }
};

// The rows add up to the subject's total. The largest comes first, or the largest change if `compares`.
struct Breakdown {
  std::string by;
  Measure measure;
  bool compares = false;
  std::vector<Share> rows{};
};

// Throws Error unless `by` is file, section, folder, source, symbol, gate or model.
void check_breakdown_name(const std::string& by);

// A piece has no compressed size of its own, so its bytes in the file stand in for that.
int64_t bytes_of(const Piece& piece, const Measure& measure);

// Adds up the files that count. `by` is neither gate nor model.
Sums add_up(const Subject& subject, const std::string& by, const Measure& measure);

// For each source that only `before` has, the one that only `after` has and whose path ends most alike. Two
// builds name a source differently if it moved, or if they were made in different folders.
std::map<std::string, std::string> moved_sources(const Sums& before, const Sums& after);

// A row for each label of either side, the largest change first.
std::vector<Share> side_by_side(const Sums& before, const Sums& after);

// `reference` may be null.
Breakdown break_down(const Subject& subject, const Subject* reference, const std::string& by,
                     const Measure& measure);

}  // namespace tools::size
