// How far a value may be from another runtime's, unless the user gives a tolerance.
#pragma once

#include "compare/ranged.hpp"
#include "model/lineage.hpp"

namespace tools {

// Whether a quantizer or a narrow float widens what is allowed.
bool is_coarse(const Origin& origin);

// By the coarsest arithmetic that leads to the value, so an int8 branch does not loosen a float one beside
// it.
std::vector<Difference> compare_by_origin(const Value& actual, const Value& expected, const Origin& origin,
                                          const std::optional<Tolerance>& given);

}  // namespace tools
