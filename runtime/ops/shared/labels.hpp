// The labels of a classifier's classes.
#pragma once

#include "ops/framework/setup.hpp"

namespace whittle {

// The attribute `classlabels_strings`, or else the integers of the one named.
Status read_class_labels(const Setup& op, const char* integers_name, const Tensor*& labels);

// Lowers a classifier, whose first output has the type of its labels.
Status type_label_output(const Setup& op, const char* integers_name);

// Copies a label to an element of a tensor of that type.
inline void put_label(const Tensor& labels, size_t label, Tensor& to, int64_t at) {
  if (labels.type() == DType::string) {
    to.data<StringRef>()[at] = labels.data<StringRef>()[label];
  } else {
    to.data<int64_t>()[at] = labels.data<int64_t>()[label];
  }
}

}  // namespace whittle
