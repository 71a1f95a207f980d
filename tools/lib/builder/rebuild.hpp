// Rebuilds a package's project with the settings in its manifest, but with a different set of gates. Error
// messages are clauses, such as "it has no manifest", for the caller to put into a sentence.
#pragma once

#include <string>
#include <vector>

#include "package/package.hpp"

namespace tools {

// Errors are clauses, for the caller to put into its own message.
class Rebuild {
 public:
  // Throws Error unless the package has a manifest whose settings are known and trusted, and its sources are
  // on this machine.
  explicit Rebuild(const Package& package);

  // Builds quietly into `destination`, which must be in the cache. Without stats, that is the full build.
  // Throws Error if it fails or the recipe has changed.
  void run(const std::vector<std::filesystem::path>& stats_files,
           const std::filesystem::path& destination) const;

 private:
  Manifest manifest_;
  std::filesystem::path sources_;  // empty for those installed with the tools
};

}  // namespace tools
