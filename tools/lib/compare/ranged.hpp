// Compares the outputs of two different runtimes. Their sums run in other orders, so the error of an element
// follows the size of the elements around it, and not only its own.
#pragma once

#include "compare/compare.hpp"

namespace tools {

// A float may be off by steps + fraction * (its own size + the output's range), and an integer by
// steps + fraction * (the distance between the output's extremes), where that is asked for with `steps`.
struct Allowance {
  double fraction = 0;
  double steps = 0;  // the error from rounding to a neighboring quantization level
};

// Like compare_values(), but stricter in two ways. Even if every element is within the allowance, the values
// differ if their mean error is over a third of it, since rounding errors are mostly far below their bound,
// or if the error is a consistent scale factor. And a row or column of small numbers beside large ones, such
// as a detector's scores beside its boxes, is judged by its own range.
std::vector<Difference> compare_in_range(const Value& actual, const Value& expected,
                                         const Allowance& allowance);

// The largest magnitude among a float tensor's finite elements, ignoring mask values and outliers.
double range_of(const Tensor& tensor);

}  // namespace tools
