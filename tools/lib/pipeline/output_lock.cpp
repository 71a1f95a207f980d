#include "pipeline/output_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>

#include "support/report.hpp"

namespace tools::build {
namespace {

bool is_still_at(const Descriptor& opened, const fs::path& path) {
  struct stat ours{};
  struct stat present{};
  return fstat(opened.get(), &ours) == 0 && stat(path.c_str(), &present) == 0 &&
         ours.st_dev == present.st_dev && ours.st_ino == present.st_ino;
}

}  // namespace

OutputLock::OutputLock(fs::path folder) : folder_(std::move(folder)) { acquire(); }

void OutputLock::acquire() {
  // Loop, because the build that we waited for may have replaced the folder that we locked.
  while (!is_still_at(held_, folder_)) {
    held_ = Descriptor(open(folder_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (held_.get() < 0) return;
    if (flock(held_.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) continue;
    note("waiting for another cc-build that writes {}", folder_.string());
    flock(held_.get(), LOCK_EX);
  }
}

}  // namespace tools::build
