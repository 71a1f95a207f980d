// Made-up tensors that resemble real ones.
#pragma once

#include "values/value.hpp"

namespace tools::subgraphs {

struct Range {
  double min = 0;
  double max = 0;
  double mean = 0;
  double deviation = 0;
};

// Statistics of the finite elements, or of a sample if there are more than `most`. Each figure is rounded to
// two digits, so that it reveals no element. Float limits are rounded outward, and integer limits inward so
// that indices stay valid.
Range range_of(const Tensor& tensor, size_t most);

// Wide integers and booleans are uniform. The rest have the range's mean and deviation, which keeps a layer's
// results as well conditioned as the real ones.
Tensor seeded_tensor(whittle_type type, const Shape& shape, const Range& range, const std::string& seed);

// 0, 1, 2 and so on, as numbers or as text, starting again after `period` elements.
Tensor counting_tensor(whittle_type type, const Shape& shape, size_t period);

// Whether it is a number that people write, such as 0.5, 1e-12 or the root of 2, and not one that is learned.
bool is_plain_number(double number);

}  // namespace tools::subgraphs
