#pragma once

#include "ops/framework/setup.hpp"

namespace whittle {

// Reads a classifier's labels: the attribute `classlabels_strings`, or else the integers of the one named.
Status read_class_labels(const Setup& op, const char* integers_name, const Tensor*& labels);

}  // namespace whittle
