#pragma once

#include "support/files.hpp"

namespace tools::build {

// Serializes builds with the same output folder, from before a build reads the package there until it has
// replaced it. The lock is on the folder itself, so it leaves no file, and works between users with different
// caches.
class OutputLock {
 public:
  explicit OutputLock(fs::path folder);

  // There is nothing to lock until the folder exists, so call this again before writing there.
  void acquire();

 private:
  fs::path folder_;
  Descriptor held_;
};

}  // namespace tools::build
