#pragma once

#include "support/files.hpp"

namespace tools::build {

// Gives this process a build folder to itself. Its children inherit the lock, so that if it is killed, the
// next build waits for the compilers that it left running.
class FolderLock {
 public:
  // Creates the folder. Says so if it has to wait.
  explicit FolderLock(const fs::path& folder);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

 private:
  Descriptor file_;
};

}  // namespace tools::build
