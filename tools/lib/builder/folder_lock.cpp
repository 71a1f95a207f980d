#include "builder/folder_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>

#include "support/error.hpp"
#include "support/report.hpp"

namespace tools::build {

FolderLock::FolderLock(const fs::path& folder) {
  create_folder(folder);
  file_ = Descriptor(open((folder / "lock").c_str(), O_RDWR | O_CREAT, 0666));
  if (file_.get() >= 0 && flock(file_.get(), LOCK_EX | LOCK_NB) == 0) return;
  if (errno == EWOULDBLOCK) {
    note("waiting for another cc-build that uses {}", folder.string());
    if (flock(file_.get(), LOCK_EX) == 0) return;
  }
  fail("cannot lock {}: {}. Set WHITTLE_CACHE to another folder", folder.string(), errno_text());
}

// Closing is not enough: a compiler launcher may have started a server that still holds the descriptor.
FolderLock::~FolderLock() { flock(file_.get(), LOCK_UN); }

}  // namespace tools::build
