// What gates and models cost, measured by building the package without them. Inlining and shared code leave
// no exact answer in the binary itself. Each size is cached.
#pragma once

#include "package/gates.hpp"
#include "size/breakdown.hpp"

namespace tools::size {

// Removes the gates one after the other, cases before their operator, and gives each what its removal saved.
std::vector<Share> gate_costs(const Subject& subject);

// Gives each model what dropping it alone saves.
std::vector<Share> model_costs(const Subject& subject);

}  // namespace tools::size
