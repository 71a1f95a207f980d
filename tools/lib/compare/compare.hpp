// Compares the outputs of two runs: names, kinds, types, shapes and values.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compare/distances.hpp"
#include "values/value.hpp"

namespace tools {

struct ElementDifference {
  Shape position;
  std::string actual;
  std::string expected;
  double error = 0;  // infinite where there is no distance, as between strings
};

struct Difference {
  std::string name;  // an item of a sequence is NAME/INDEX, and a map is NAME/keys and NAME/values
  // If the two cannot be compared element by element, why. The fields below are then unset.
  std::string mismatch{};
  size_t differing = 0;
  size_t elements = 0;
  ElementDifference first{};
  ElementDifference worst{};
  std::optional<Tolerance> tolerance{};  // if it was worked out for this output
};

// Without a tolerance every bit counts, even the sign of a zero and the payload of a NaN. Integers get only
// the absolute tolerance, since a large index that is off by one is still wrong; booleans and strings get
// none.
std::vector<Difference> compare_values(const Values& actual, const Values& expected,
                                       const std::optional<Tolerance>& tolerance);

// Whether a floating-point value has elements, and all are NaN or infinite. Such an output hides errors.
bool has_no_finite_number(const Value& value);

}  // namespace tools
