#include "package/publish.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstdio>
#include <set>
#include <string>

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace tools {
namespace {

constexpr const char* kScratchSuffix = ".cc-build";
// Such as lost+found, where the destination is a mount point.
constexpr auto kSkipUnreadable = fs::directory_options::skip_permission_denied;

// Relative paths of files, links and folders. A folder sorts before its contents.
using Entries = std::set<std::string>;

bool is_folder(const fs::path& path) { return fs::is_directory(fs::symlink_status(path)); }

Entries entries_in(const fs::path& folder) {
  Entries entries;
  if (!fs::exists(folder)) return entries;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder, kSkipUnreadable)) {
    entries.insert(entry.path().lexically_relative(folder));
  }
  return entries;
}

std::string list_text(const Entries& entries) { return join({entries.begin(), entries.end()}, "\n") + '\n'; }

Entries listed_in(const fs::path& file) {
  if (!fs::exists(file)) return {};
  const std::vector<std::string> lines = split(read_file(file), '\n');
  return {lines.begin(), lines.end()};
}

void copy_entry(const fs::path& from, const fs::path& to) {
  if (is_folder(from)) {
    fs::create_directories(to);
    // The owner must be able to fill it, and later to replace it.
    fs::permissions(to, fs::status(from).permissions() | fs::perms::owner_all);
  } else if (fs::is_symlink(from)) {
    fs::copy_symlink(from, to);
  } else {
    fs::copy_file(from, to);
    const Descriptor file(open(to.c_str(), O_RDONLY | O_CLOEXEC));
    if (fsync(file.get()) != 0) fail("cannot write {}: {}", to.string(), errno_text());
  }
}

// Removes a path when it comes into scope, since a killed run may have left it, and again afterwards.
class Scratch {
 public:
  explicit Scratch(fs::path path) : path_(std::move(path)) { fs::remove_all(path_); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }
  [[nodiscard]] const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

class Replacement {
 public:
  Replacement(const Product& product, fs::path folder, fs::path destination)
      : list_file_(product.list_file),
        folder_(std::move(folder)),
        destination_(std::move(destination)),
        fresh_(entries_in(folder_)),
        listed_(listed_in(destination_ / list_file_)) {
    for (const std::string& entry : entries_in(destination_)) {
      if (entry.starts_with(kScratchSuffix)) continue;
      // An existing entry may be replaced only if both sides are folders, or both are files and the list
      // names it. Anything else in the way is the user's.
      const bool both_folders = is_folder(destination_ / entry) && is_folder(folder_ / entry);
      const bool replaceable =
          listed_.contains(entry) && !is_folder(destination_ / entry) && !is_folder(folder_ / entry);
      if (fresh_.contains(entry) && !both_folders && !replaceable) {
        fail("{} is in the way, and {} did not write it. Move it, or choose another -o",
             (destination_ / entry).string(), product.command);
      }
      (listed_.contains(entry) ? ours_ : theirs_).insert(entry);
    }
  }

  // Builds the new folder beside the old one and swaps them. Returns false, with nothing changed, if that is
  // not possible.
  bool swap_folders() {
    const bool exists = fs::exists(destination_);
    const bool holds_current = (fs::current_path() / "").string().starts_with((destination_ / "").string());
    if (exists && (holds_current || access(destination_.parent_path().c_str(), W_OK) != 0)) return false;
    const Scratch scratch(destination_.parent_path() /
                          ('.' + destination_.filename().string() + kScratchSuffix));
    const fs::path& side = scratch.path();
    fs::create_directory(side);
    for (const std::string& entry : fresh_) copy_entry(folder_ / entry, side / entry);
    if (!exists) {
      fs::rename(side, destination_);
      return true;
    }
    if (!link_their_files(side)) return false;
    fs::permissions(side, fs::status(destination_).permissions());
    if (renameat2(AT_FDCWD, side.c_str(), AT_FDCWD, destination_.c_str(), RENAME_EXCHANGE) != 0) return false;
    rescue_late_files(side);
    return true;
  }

  void update_in_place() {
    const Scratch scratch(destination_ / kScratchSuffix);
    fs::create_directory(scratch.path());
    for (const std::string& entry : fresh_) copy_entry(folder_ / entry, scratch.path() / entry);
    // Until the end, the list covers both packages, so that a run after a crash knows all of their files.
    Entries both = fresh_;
    both.insert(ours_.begin(), ours_.end());
    write_file_atomically(destination_ / list_file_, list_text(both));
    for (const std::string& entry : fresh_) {
      if (is_folder(folder_ / entry)) {
        fs::create_directory(destination_ / entry, scratch.path() / entry);
      } else if (entry != list_file_) {
        fs::rename(scratch.path() / entry, destination_ / entry);
      }
    }
    for (auto entry = ours_.rbegin(); entry != ours_.rend(); ++entry) {
      std::error_code not_empty;
      if (!fresh_.contains(*entry)) fs::remove(destination_ / *entry, not_empty);
    }
    fs::rename(scratch.path() / list_file_, destination_ / list_file_);
  }

 private:
  [[nodiscard]] bool link_their_files(const fs::path& side) const {
    for (const std::string& entry : theirs_) {
      std::error_code error;
      if (is_folder(destination_ / entry) && access((destination_ / entry).c_str(), R_OK) != 0) return false;
      fs::create_directories((side / entry).parent_path());
      if (is_folder(destination_ / entry)) {
        fs::create_directory(side / entry, destination_ / entry, error);
      } else {
        fs::create_hard_link(destination_ / entry, side / entry, error);
      }
      if (error) return false;
    }
    return true;
  }

  // Something may have been saved in the old folder while the new one was made.
  void rescue_late_files(const fs::path& old) const {
    for (const std::string& entry : entries_in(old)) {
      if (listed_.contains(entry) || entry.starts_with(kScratchSuffix) || is_folder(old / entry)) continue;
      fs::create_directories((destination_ / entry).parent_path());
      fs::rename(old / entry, destination_ / entry);
    }
  }

  std::string list_file_;
  fs::path folder_;
  fs::path destination_;
  Entries fresh_;
  Entries listed_;
  Entries ours_;
  Entries theirs_;
};

}  // namespace

void check_destination(const Product& product, const fs::path& destination) {
  if (!fs::exists(destination)) return;
  if (!fs::is_directory(destination))
    fail("{} is a file, but a {} is a folder", destination.string(), product.noun);
  if (fs::exists(destination / product.list_file)) return;
  // Empty folders do not count: Ninja makes those of a rule's outputs before it runs the rule.
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(destination, kSkipUnreadable)) {
    const std::string name = entry.path().lexically_relative(destination);
    if (is_folder(entry.path()) || name.starts_with(kScratchSuffix)) continue;
    fail("{} is not empty, and is not a {} that {} wrote. Choose another -o", destination.string(),
         product.noun, product.command);
  }
}

void publish(const Product& product, const fs::path& folder, const fs::path& destination) {
  write_file_atomically(folder / product.list_file, "");
  write_file_atomically(folder / product.list_file, list_text(entries_in(folder)));

  fs::path real = fs::weakly_canonical(fs::absolute(destination));
  if (!real.has_filename()) real = real.parent_path();
  create_folder(real.parent_path());
  // The lock is on the parent folder, so that it leaves no file. Failure is ignored, since some network file
  // systems have no locks.
  const Descriptor parent(open(real.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  flock(parent.get(), LOCK_EX);
  check_destination(product, real);
  Replacement replacement(product, folder, real);
  if (!replacement.swap_folders()) replacement.update_in_place();
}

}  // namespace tools
