// Scratch files in which values pass between a command and cc-runner. Unlike npz, they keep every type, kind
// and name exactly. Both functions throw std::runtime_error.
#pragma once

#include <string>

#include "values/value.hpp"

namespace tools {

void save_values(const std::string& file, const Values& values);
Values load_values(const std::string& file);

}  // namespace tools
