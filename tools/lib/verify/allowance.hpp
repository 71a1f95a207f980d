// How far a value may be from another runtime's, unless the user gives a tolerance.
#pragma once

#include "compare/ranged.hpp"
#include "model/lineage.hpp"

namespace tools {

// Whether the value went through a quantizer or a float of 16 bits or fewer, which widens its tolerance.
bool is_coarse(const Origin& origin);

// Uses `given` if it is set. Otherwise the tolerance follows the least precise arithmetic that leads to this
// value, so an int8 branch does not loosen the check of a float branch beside it.
std::vector<Difference> compare_by_origin(const Value& actual, const Value& expected, const Origin& origin,
                                          const std::optional<Tolerance>& given);

}  // namespace tools
