// What gates and models cost, measured by building the package without them. Inlining and shared code leave
// no exact answer in the binary itself. Each size is cached.
#pragma once

#include "package/gates.hpp"
#include "size/breakdown.hpp"

namespace tools::size {

// Removes the gates one at a time, type cases before their operator, and charges each gate the bytes that its
// removal saved.
std::vector<Share> gate_costs(const Subject& subject);

// Charges each model the bytes saved by removing the gates that no other model needs.
std::vector<Share> model_costs(const Subject& subject);

}  // namespace tools::size
