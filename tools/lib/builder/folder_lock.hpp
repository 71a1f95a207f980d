#pragma once

#include "support/files.hpp"

namespace tools::build {

// Locks a build folder for this process. Child processes inherit the lock, so if this process is killed, the
// next build waits for the compilers that it left running.
class FolderLock {
 public:
  // Creates the folder, and prints a note if it has to wait for the lock.
  explicit FolderLock(const fs::path& folder);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

 private:
  Descriptor file_;
};

}  // namespace tools::build
