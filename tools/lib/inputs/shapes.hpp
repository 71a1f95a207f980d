// Sizes for the dimensions that a model leaves unknown.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "inputs/usage.hpp"

namespace tools {

// From --shape, by input name.
using FixedShapes = std::map<std::string, Shape>;

// Parses "NAME=1x3x224x224". Throws Error.
FixedShapes parse_fixed_shapes(const std::vector<std::string>& arguments);

// One shape for each of the model's inputs.
using InputShapes = std::vector<Shape>;

// Distinct guesses, the likeliest first; only running the model can tell which are valid. Throws Error if a
// fixed shape contradicts the model.
std::vector<InputShapes> guess_shapes(const Model& model, const std::vector<Usage>& usages,
                                      const FixedShapes& fixed);

}  // namespace tools
