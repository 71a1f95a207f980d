// The files of an annotated copy.
#pragma once

#include "annotate/plan.hpp"

namespace tools::annotate {

// Inserts the gates into `copy`, a copy of `origin`. Also adds the gate map, the stats rows that the gates
// record, and a link to `origin` that will be valid once the copy is at `destination`. cc-build follows that
// link to find the files around the original tree.
void apply_plan(const Plan& plan, const std::filesystem::path& copy, const std::filesystem::path& origin,
                const std::filesystem::path& destination);

}  // namespace tools::annotate
