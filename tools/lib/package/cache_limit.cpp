#include "package/cache_limit.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <chrono>

#include "settings/amount.hpp"
#include "support/cache_entries.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/layout.hpp"
#include "support/process.hpp"
#include "support/text.hpp"

namespace tools {
namespace {

constexpr int64_t kDefaultLimit = 5'000'000'000;
// A temporary folder of this age belongs to a command that was killed.
constexpr std::chrono::days kAbandoned{7};

struct Entry {
  fs::path path;
  fs::file_time_type last_used;
  int64_t bytes;
};

// Every entry's name ends in a hash. Anything else may be the user's, if the cache is a folder of theirs.
bool is_entry_name(std::string_view name) {
  constexpr size_t kShortestHash = 12;
  const std::string_view hash = name.substr(name.rfind('-') + 1);
  return hash.size() >= kShortestHash && hash.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

int64_t bytes_under(const fs::path& path) {
  std::error_code vanished;
  const auto size = [&](const fs::directory_entry& entry) {
    if (entry.is_symlink(vanished) || !entry.is_regular_file(vanished)) return int64_t{0};
    return std::max<int64_t>(static_cast<int64_t>(entry.file_size(vanished)), 0);
  };
  int64_t bytes = size(fs::directory_entry(path, vanished));
  for (fs::recursive_directory_iterator entry(path, vanished), end; entry != end; entry.increment(vanished))
    bytes += size(*entry);
  return bytes;
}

// No descriptor if a command is using the entry. Otherwise none can start to until this one is closed.
Descriptor try_to_lock(const fs::path& entry) {
  Descriptor lock(open(usage_file(entry).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  return lock.get() >= 0 && flock(lock.get(), LOCK_EX | LOCK_NB) == 0 ? std::move(lock) : Descriptor();
}

// An idle entry's size is noted in its usage file, so that each use leads to one walk through it.
Entry examine(const fs::path& path) {
  const fs::path usage = usage_file(path);
  const fs::file_time_type last_used = fs::last_write_time(fs::exists(usage) ? usage : path);
  const Descriptor idle = try_to_lock(path);
  if (const std::optional<int64_t> noted = parse_number<int64_t>(read_file(usage)))
    return {path, last_used, *noted};
  const int64_t bytes = bytes_under(path);
  if (idle.get() >= 0) {
    write_file(usage, std::to_string(bytes));
    fs::last_write_time(usage, last_used);
  }
  return {path, last_used, bytes};
}

std::vector<Entry> entries_of(const fs::path& cache) {
  std::vector<Entry> entries;
  for (const char* kind : kEvictedKinds) {
    std::error_code absent;
    for (const fs::directory_entry& found : fs::directory_iterator(cache / kind, absent)) {
      const std::string name = found.path().filename();
      if (name.starts_with(".whittle-")) {
        const fs::file_time_type changed = found.last_write_time(absent);
        if (!absent && changed < fs::file_time_type::clock::now() - kAbandoned) fs::remove_all(found, absent);
      } else if (!found.is_symlink() && is_entry_name(name)) {
        create_folder(usage_file(found).parent_path());
        entries.push_back(examine(found));
      }
    }
  }
  return entries;
}

void trim_to(int64_t limit) {
  std::vector<Entry> entries = entries_of(layout::cache());
  std::ranges::sort(entries, {}, &Entry::last_used);
  int64_t total = 0;
  for (const Entry& entry : entries) total += entry.bytes;
  for (const Entry& entry : entries) {
    if (total <= limit) return;
    const Descriptor idle = try_to_lock(entry.path);
    if (idle.get() < 0) continue;
    // Moved away first, so that no half of it is left under its name if this process is killed.
    const TemporaryFolder bin(entry.path.parent_path());
    fs::rename(entry.path, bin.path() / "entry");
    total -= entry.bytes;
  }
}

}  // namespace

void trim_cache() {
  constexpr const char* kVariable = "WHITTLE_CACHE_LIMIT";
  const std::string given = environment_variable(kVariable);
  const int64_t limit = given.empty() ? kDefaultLimit : parse_bytes(given, kVariable);
  try {
    trim_to(limit);
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): another command may be trimming too
  }
}

}  // namespace tools
