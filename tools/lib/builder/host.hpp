// A build for another machine is collected, and if need be verified, with one for this machine.
#pragma once

#include "builder/recipe.hpp"

namespace tools::build {

// The recipe itself if its code runs here. Otherwise it keeps the user's options, apart from those that
// describe the target.
Recipe for_this_machine(Recipe recipe);

}  // namespace tools::build
