#pragma once

#include "builder/build_folder.hpp"
#include "builder/recipe.hpp"
#include "package/manifest.hpp"

namespace tools::build {

// The manifest of a finished build.
Manifest describe(const Recipe& recipe, const Built& built);

}  // namespace tools::build
