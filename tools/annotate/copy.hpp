// The files of an annotated copy.
#pragma once

#include "annotate/plan.hpp"

namespace tools::annotate {

// Leaves out version control, build folders and `output`. A link that leads out of the project becomes a
// copy.
void copy_project(const std::filesystem::path& source, const std::filesystem::path& copy,
                  const std::filesystem::path& output);

// Inserts the gates, and adds the map and the rows that they record.
void apply_plan(const Plan& plan, const std::filesystem::path& copy);

}  // namespace tools::annotate
