#pragma once

#include "support/files.hpp"

namespace tools::build {

// Makes builds into one place take turns, from before one reads the package there until it has replaced it.
// The lock is on the folder itself, so it leaves no file, and holds between users with different caches.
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
