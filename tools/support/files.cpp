#include "support/files.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <utility>

#include "support/error.hpp"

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

fs::path make_unique_folder(const fs::path& parent, const char* name_pattern) {
  create_folder(parent);
  std::string name = fs::absolute(parent / name_pattern).string();
  if (mkdtemp(name.data()) == nullptr) {
    fail("cannot create a folder in {}: {}", parent.string(), errno_text());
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
  create_folder(file.parent_path());
  std::string draft = (file.parent_path() / ".whittle-XXXXXX").string();
  const Descriptor descriptor(mkostemp(draft.data(), O_CLOEXEC));
  if (descriptor.get() < 0) fail("cannot write {}: {}", file.string(), errno_text());
  if (fchmod(descriptor.get(), default_permissions()) != 0 || !write_all(descriptor.get(), bytes) ||
      fsync(descriptor.get()) != 0 || rename(draft.c_str(), file.c_str()) != 0) {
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

std::vector<fs::path> files_under(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    std::error_code dangling;
    if (entry->is_regular_file(dangling)) files.push_back(entry->path().lexically_relative(folder));
  }
  if (error) fail("cannot read the folder {}: {}", folder.string(), error.message());
  std::ranges::sort(files);
  return files;
}

TemporaryFolder::TemporaryFolder() : path_(make_unique_folder(fs::temp_directory_path(), "whittle-XXXXXX")) {}

TemporaryFolder::TemporaryFolder(const fs::path& parent)
    : path_(make_unique_folder(parent, ".whittle-XXXXXX")) {}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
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
