// A package that is given in place of stats brings its settings.
#pragma once

#include "pipeline/order.hpp"

namespace tools::build {

// The manifests of the packages among the order's stats.
std::vector<std::filesystem::path> given_manifests(const Order& order);

// Adds their target, instruction sets, compilers and options, except those that the order gives itself. If
// the output is one of them, only that one counts. Throws Error if they disagree, or a setting is unknown.
Order with_earlier_choices(Order order);

}  // namespace tools::build
