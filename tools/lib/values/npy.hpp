// numpy's file format for one array.
#pragma once

#include <string>
#include <string_view>

#include "values/value.hpp"

namespace tools {

bool is_npy(std::string_view bytes);

// Takes any byte order and either memory order. Raw elements, which is how numpy saves bfloat16 and the other
// types that it lacks, give WHITTLE_UNDEFINED. Throws Error.
Tensor parse_npy(std::string_view bytes);

std::string npy_bytes(const Tensor& tensor);

}  // namespace tools
