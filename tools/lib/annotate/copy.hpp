// The files of an annotated copy.
#pragma once

#include "annotate/plan.hpp"

namespace tools::annotate {

// Inserts the gates into a copy of `origin`, and adds the map, the rows that the gates record, and the link
// by which cc-build finds the origin's surroundings once the copy lies at `destination`.
void apply_plan(const Plan& plan, const std::filesystem::path& copy, const std::filesystem::path& origin,
                const std::filesystem::path& destination);

}  // namespace tools::annotate
