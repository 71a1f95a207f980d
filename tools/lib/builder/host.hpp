// A cross-compiled package is collected, and if necessary verified, with a build for this machine.
#pragma once

#include "builder/recipe.hpp"

namespace tools::build {

// Returns the recipe unchanged if it already builds for this machine. Otherwise drops the options that
// describe the target, and keeps the user's other options.
Recipe for_this_machine(Recipe recipe);

}  // namespace tools::build
