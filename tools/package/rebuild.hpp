// Building a package's project again as its manifest says, with other gates.
#pragma once

#include <string>
#include <vector>

#include "package/package.hpp"

namespace tools {

// Whether two builds have the same project, sources, compiler, target and options. A withheld value matches
// any.
bool same_recipe(const Manifest& a, const Manifest& b);

// Names that recipe, with its instruction sets and toolchain, in the cache.
std::string recipe_key(const Manifest& manifest);

// Notes in the cache where the sources are, since a manifest names no folder, and that its settings are the
// user's own. `toolchain` may be empty.
void remember_recipe(const Manifest& manifest, const std::filesystem::path& source,
                     const std::filesystem::path& toolchain);

// Errors are clauses, for the caller to put into its own message.
class Rebuild {
 public:
  // Throws Error unless the package has a manifest whose settings are known and trusted, and its sources are
  // on this machine.
  explicit Rebuild(const Package& package);

  // Runs cc-build with these further arguments. Throws Error if it fails or the recipe has changed.
  void run(const std::vector<std::string>& selection, const std::filesystem::path& destination) const;

 private:
  Manifest manifest_;
  std::filesystem::path sources_;  // empty for those installed with the tools
};

}  // namespace tools
