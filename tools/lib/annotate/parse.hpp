// Runs Clang over a project's sources, in parallel.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "annotate/project.hpp"

namespace clang {
class FrontendAction;
}

namespace tools::annotate {

// Creates the action for the unit with this index. It may be called on any thread, and is called again if the
// unit is retried.
using MakeAction = std::function<std::unique_ptr<clang::FrontendAction>(size_t index)>;

// Gives each unit's first error, or "".
std::vector<std::string> parse_units(const Project& project, const std::vector<Unit>& units, int jobs,
                                     const MakeAction& make_action);

}  // namespace tools::annotate
