// A finished package in a folder of this run's own, where no other build can change it.
#pragma once

#include "builder/build_folder.hpp"
#include "package/manifest.hpp"

namespace tools::build {

struct Staged {
  fs::path root;
  Manifest manifest;
  fs::path log;
  std::vector<std::string> unused_options;
  Sizes with_app;  // see Uncut
};

// Builds the recipe into `root`, which must not exist, and must be in the cache. Throws Error.
Staged stage(const Recipe& recipe, const Kept& kept, const fs::path& root);

// Returns the full build to compare `package` with. If one has to be built, it goes to `root`.
fs::path reference_for(Recipe recipe, const Staged& package, const fs::path& root);

}  // namespace tools::build
