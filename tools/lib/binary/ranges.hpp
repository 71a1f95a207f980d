// Labels for ranges of addresses.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "binary/labels.hpp"

namespace tools::binary {

// Either label is empty if it is not known.
struct Range {
  uint64_t begin = 0;
  uint64_t end = 0;
  Label source{};
  Label symbol{};
};

class Ranges {
 public:
  Ranges() = default;
  // Where ranges overlap, the one that begins first gets the bytes, or else the one that was given first.
  explicit Ranges(std::vector<Range> ranges) {
    std::ranges::stable_sort(ranges, {}, &Range::begin);
    for (Range range : ranges) {
      if (!sorted_.empty()) range.begin = std::max(range.begin, sorted_.back().end);
      if (range.begin < range.end) sorted_.push_back(range);
    }
  }

  // The range that holds the address, or else the gap that does, which has no labels.
  [[nodiscard]] Range at(uint64_t address) const {
    const auto next = std::ranges::upper_bound(sorted_, address, {}, &Range::end);
    if (next == sorted_.end()) return {address, UINT64_MAX};
    return next->begin <= address ? *next : Range{address, next->begin};
  }

  [[nodiscard]] const std::vector<Range>& all() const { return sorted_; }

 private:
  std::vector<Range> sorted_;
};

}  // namespace tools::binary
