#include "support/files.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <set>
#include <tuple>
#include <utility>

#include "support/error.hpp"
#include "support/report.hpp"
#include "support/sha256.hpp"
#include "support/text.hpp"

namespace tools {
namespace {

Descriptor open_to_read(const fs::path& file) {
  Descriptor descriptor(open(file.c_str(), O_RDONLY | O_CLOEXEC));
  if (descriptor.get() < 0) fail("cannot read {}: {}", file.string(), errno_text());
  return descriptor;
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(static_cast<size_t>(written));
  }
  return true;
}

// What open() would give a new file. mkostemp() gives 0600.
mode_t default_permissions() {
  const mode_t mask = umask(0);
  umask(mask);
  return 0666 & ~mask;
}

// The links in /proc stand for open files, and their text need not be a path.
bool is_in_proc(const fs::path& link) {
  struct statfs system{};
  return statfs(fs::absolute(link).parent_path().c_str(), &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

// Where a chain of links ends, whether or not a file is there yet.
fs::path follow_links(const fs::path& file) {
  constexpr int kMostLinks = 40;  // as in Linux
  fs::path target = file;
  std::error_code unreadable;
  for (int links = 0; fs::is_symlink(target, unreadable) && !is_in_proc(target); ++links) {
    if (links == kMostLinks) fail("cannot write {}: its links form a loop", file.string());
    target = target.parent_path() / fs::read_symlink(target);
  }
  return target;
}

// For a pipe, a device, or an open file such as /dev/stdout.
bool write_through(const fs::path& target, std::string_view bytes) {
  (void)std::fflush(stdout);
  // Opening one of our own descriptors again would lose its position, and fails for a socket.
  std::error_code absent;
  const std::optional<int> own = parse_number<int>(target.filename().string());
  if (own && fs::equivalent(target.parent_path(), "/proc/self/fd", absent)) return write_all(*own, bytes);
  const Descriptor descriptor(open(target.c_str(), O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC));
  return descriptor.get() >= 0 && write_all(descriptor.get(), bytes);
}

// Adds what is under root/start without passing a link to a folder. Those links go to `links`.
void list_real_folders(const fs::path& root, const fs::path& start, std::set<fs::path>& seen,
                       std::set<fs::path>& links, Listing& listing) {
  const fs::path folder = start.empty() ? root : root / start;
  std::error_code error;
  const fs::path real = fs::canonical(folder, error);
  if (!error && !seen.insert(real).second) return;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    const fs::path name = start / entry->path().filename();
    std::error_code broken;
    const fs::file_status status = entry->status(broken);
    if (fs::is_regular_file(status)) {
      listing.files.push_back(name);
    } else if (fs::is_directory(status) && entry->is_symlink()) {
      links.insert(name);
    } else if (fs::is_directory(status)) {
      list_real_folders(root, name, seen, links, listing);
    } else if (broken && entry->is_symlink()) {
      listing.broken_links.push_back(name);
    }
  }
  if (error) fail("cannot read the folder {}: {}", folder.string(), error.message());
}

fs::path make_unique_folder(const fs::path& parent, const char* name_pattern) {
  create_folder(parent);
  std::string name = fs::absolute(parent / name_pattern).string();
  if (mkdtemp(name.data()) == nullptr) {
    fail("cannot create a folder in {}: {}", parent.string(), errno_text());
  }
  return name;
}

fs::path make_folder_in_tmpdir() {
  const char* const given = std::getenv("TMPDIR");  // NOLINT(concurrency-mt-unsafe): nothing sets variables
  const fs::path parent = fs::absolute(given != nullptr && *given != '\0' ? given : "/tmp");
  std::string name = parent / "whittle-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    fail("cannot keep temporary files in {}: {}. Set TMPDIR to another folder", parent.string(),
         errno_text());
  }
  return name;
}

}  // namespace

Descriptor::Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  std::swap(number_, other.number_);
  return *this;
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

std::string errno_text() { return std::generic_category().message(errno); }

std::string read_file(const fs::path& file) {
  const Descriptor descriptor = open_to_read(file);
  std::string bytes;
  std::array<char, 65536> block{};
  while (const ssize_t count = read(descriptor.get(), block.data(), block.size())) {
    if (count < 0 && errno != EINTR) fail("cannot read {}: {}", file.string(), errno_text());
    if (count > 0) bytes.append(block.data(), static_cast<size_t>(count));
  }
  return bytes;
}

MappedFile::MappedFile(const fs::path& file) {
  const Descriptor descriptor = open_to_read(file);
  struct stat status{};
  if (fstat(descriptor.get(), &status) != 0) fail("cannot read {}: {}", file.string(), errno_text());
  if (!S_ISREG(status.st_mode)) {
    fail("cannot read {}: it is {}", file.string(), S_ISDIR(status.st_mode) ? "a folder" : "not a file");
  }
  size_ = static_cast<size_t>(status.st_size);
  if (size_ == 0) return;
  address_ = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, descriptor.get(), 0);
  if (address_ == MAP_FAILED) fail("cannot read {}: {}", file.string(), errno_text());
}

MappedFile::~MappedFile() {
  if (size_ > 0) munmap(address_, size_);
}

void write_file(const fs::path& file, std::string_view bytes) {
  const Descriptor descriptor(open(file.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (descriptor.get() < 0 || !write_all(descriptor.get(), bytes)) {
    fail("cannot write {}: {}", file.string(), errno_text());
  }
}

void write_file_atomically(const fs::path& file, std::string_view bytes) {
  const fs::path target = follow_links(file);
  struct stat old{};
  const bool exists = lstat(target.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    if (!write_through(target, bytes)) fail("cannot write {}: {}", file.string(), errno_text());
    return;
  }
  create_folder(target.parent_path());
  std::string draft = (target.parent_path() / ".whittle-XXXXXX").string();
  const Descriptor descriptor(mkostemp(draft.data(), O_CLOEXEC));
  if (descriptor.get() < 0) fail("cannot write {}: {}", file.string(), errno_text());
  // Only root may change a file's owner. For anyone else this fails and the new file is their own, as when an
  // editor saves.
  if (exists) std::ignore = fchown(descriptor.get(), old.st_uid, old.st_gid);
  if (fchmod(descriptor.get(), exists ? old.st_mode & ALLPERMS : default_permissions()) != 0 ||
      !write_all(descriptor.get(), bytes) || fsync(descriptor.get()) != 0 ||
      rename(draft.c_str(), target.c_str()) != 0) {
    const std::string cause = errno_text();
    unlink(draft.c_str());
    fail("cannot write {}: {}", file.string(), cause);
  }
}

bool write_file_if_changed(const fs::path& file, std::string_view bytes) {
  if (fs::is_regular_file(file) && read_file(file) == bytes) return false;
  write_file_atomically(file, bytes);
  return true;
}

void create_folder(const fs::path& folder) {
  if (folder.empty()) return;
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) fail("cannot create the folder {}: {}", folder.string(), error.message());
}

bool is_hidden(const fs::path& path) {
  return std::ranges::any_of(path, [](const fs::path& part) { return part.string().starts_with('.'); });
}

Listing list_folder(const fs::path& folder) {
  Listing listing;
  std::set<fs::path> seen;
  std::set<fs::path> links;
  list_real_folders(folder, {}, seen, links, listing);
  // Mark the parent folders as seen, since a link to one of them would form a loop too.
  for (fs::path above = fs::canonical(folder); above.has_relative_path();) {
    above = above.parent_path();
    seen.insert(above);
  }
  while (!links.empty())
    list_real_folders(folder, links.extract(links.begin()).value(), seen, links, listing);
  std::ranges::sort(listing.files);
  std::ranges::sort(listing.broken_links);
  return listing;
}

std::vector<fs::path> files_under(const fs::path& folder) { return list_folder(folder).files; }

std::map<std::string, std::string> file_hashes(const fs::path& folder) {
  std::map<std::string, std::string> hashes;
  for (const fs::path& name : files_under(folder)) hashes[name] = sha256_of_file(folder / name);
  return hashes;
}

TemporaryFolder::TemporaryFolder() : path_(make_folder_in_tmpdir()), is_in_tmpdir_(true) {}

TemporaryFolder::TemporaryFolder(const fs::path& parent)
    : path_(make_unique_folder(parent, ".whittle-XXXXXX")) {}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  // A lack of room shows up as all kinds of failure, also in other programs, and is gone once this folder is.
  constexpr uintmax_t kAsGoodAsFull = uintmax_t{64} * 1024;
  static bool warned = false;
  if (is_in_tmpdir_ && fs::space(path_, ignored).available < kAsGoodAsFull && !std::exchange(warned, true))
    warn("the folder for temporary files, {}, is full. Set TMPDIR to another", path_.parent_path().string());
  fs::remove_all(path_, ignored);
}

FileLock::FileLock(const fs::path& file) {
  create_folder(file.parent_path());
  descriptor_ = Descriptor(open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (descriptor_.get() < 0 || flock(descriptor_.get(), LOCK_EX) != 0) {
    fail("cannot lock {}: {}", file.string(), errno_text());
  }
}

}  // namespace tools
