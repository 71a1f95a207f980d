// Inputs for a model that comes with none: varied, valid, and the same on every machine.
#pragma once

#include "inputs/shapes.hpp"

namespace tools {

// Each variation has different random numbers and a different range of floats. The first suits most models.
constexpr size_t kInputVariations = 7;

// Throws Error for an input that is no tensor, map or sequence, or is too large to make up.
Values generate_inputs(const Model& model, const std::vector<Usage>& usages, const InputShapes& shapes,
                       size_t variation = 0);

}  // namespace tools
