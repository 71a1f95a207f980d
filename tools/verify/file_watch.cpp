#include "verify/file_watch.hpp"

#include <sys/stat.h>

#include <thread>

#include "support/error.hpp"
#include "support/files.hpp"

namespace tools {
namespace {

constexpr size_t kMostFiles = 1'000'000;

// File times come from a clock that ticks at least this often.
constexpr std::chrono::milliseconds kTimeResolution{20};

// /dev/stdout leads to our own output, and the kernel's files change by themselves.
bool is_special(const fs::path& path) {
  const std::string text = path.string() + "/";
  return text == "//" || text.starts_with("/proc/") || text.starts_with("/sys/") ||
         (text.starts_with("/dev/") && !text.starts_with("/dev/shm/"));
}

template <typename Snapshot>
void add_file(const fs::path& file, Snapshot& snapshot) {
  struct stat status{};
  if (stat(file.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return;
  snapshot[file] = {static_cast<int64_t>(status.st_ino), status.st_size, status.st_mtim.tv_sec,
                    status.st_mtim.tv_nsec};
}

}  // namespace

FileWatch::FileWatch(const std::vector<std::string>& arguments, fs::path ignored_folder)
    : ignored_folder_(std::move(ignored_folder)) {
  roots_.push_back(fs::current_path());
  for (size_t i = 1; i < arguments.size(); ++i) {
    // Both `--output FILE` and `--output=FILE`.
    for (const std::string& name : {arguments[i], arguments[i].substr(arguments[i].find('=') + 1)}) {
      if (name.empty()) continue;
      const fs::path path = fs::absolute(name).lexically_normal();
      if (!is_special(path) && path != roots_.back()) roots_.push_back(path);
    }
  }
  before_ = take_snapshot();
  std::this_thread::sleep_for(kTimeResolution);
}

void FileWatch::add_folder(const fs::path& folder, Snapshot& snapshot) const {
  std::vector<fs::path> pending = {folder};
  while (!pending.empty()) {
    const fs::path current = std::move(pending.back());
    pending.pop_back();
    std::error_code unreadable;
    for (fs::directory_iterator entry(current, unreadable), end; entry != end; entry.increment(unreadable)) {
      const fs::path& path = entry->path();
      std::error_code gone;
      if (entry->is_symlink(gone) || !entry->is_directory(gone)) {
        add_file(path, snapshot);
      } else if (!path.filename().string().starts_with('.') && !is_special(path) &&
                 !fs::equivalent(path, ignored_folder_, gone)) {
        pending.push_back(path);
      }
    }
    if (snapshot.size() > kMostFiles) {
      fail("{} has too many files to watch: run the command in a smaller folder", folder.string());
    }
  }
}

FileWatch::Snapshot FileWatch::take_snapshot() const {
  Snapshot snapshot;
  for (const fs::path& root : roots_) {
    std::error_code no_such_path;
    if (fs::is_directory(root, no_such_path)) {
      add_folder(root, snapshot);
    } else {
      add_file(root, snapshot);
    }
  }
  return snapshot;
}

std::vector<fs::path> FileWatch::written_files() const {
  std::vector<fs::path> files;
  for (const auto& [file, stamp] : take_snapshot()) {
    const auto earlier = before_.find(file);
    if (earlier != before_.end() && earlier->second == stamp) continue;
    const fs::path relative = file.lexically_relative(roots_[0]);
    files.push_back(*relative.begin() == ".." ? file : relative);
  }
  return files;
}

}  // namespace tools
