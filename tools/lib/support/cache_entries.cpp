#include "support/cache_entries.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/layout.hpp"

namespace tools {

fs::path usage_file(const fs::path& entry) {
  return layout::cache() / "usage" /
         (entry.parent_path().filename().string() + '-' + entry.filename().string());
}

fs::path held(fs::path entry) {
  static std::map<fs::path, Descriptor> locks;
  const fs::path kind = entry.parent_path();
  const auto is_kind = [&](const char* name) { return kind.filename() == name; };
  if (std::ranges::none_of(kEvictedKinds, is_kind) ||
      fs::weakly_canonical(kind) != fs::weakly_canonical(layout::cache() / kind.filename()))
    return entry;
  const fs::path file = usage_file(entry);
  if (locks.contains(file)) return entry;
  create_folder(file.parent_path());
  const Descriptor& lock = locks[file] = Descriptor(open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  // Emptying the file sets its time, and drops the size that was noted for the entry.
  if (lock.get() < 0 || flock(lock.get(), LOCK_SH) != 0 || ftruncate(lock.get(), 0) != 0)
    fail("cannot lock {}: {}. Set WHITTLE_CACHE to another folder", file.string(), errno_text());
  return entry;
}

}  // namespace tools
