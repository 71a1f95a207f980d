#include "base/file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <ctime>

namespace whittle {
namespace {

constexpr size_t kChunk = size_t{16} << 10;

uint64_t nanoseconds(const timespec& time) {
  return static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec;
}

// A write shows only in the file's times, which it sets as it begins, from a clock that ticks every few
// milliseconds. After this, a write that is not yet complete will give the file another time than `changed`.
void outwait_writes(int descriptor, uint64_t changed) {
  constexpr uint64_t kLongestTick = 10'000'000;
  constexpr uint64_t kPause = 500'000;
  timespec now{};
  for (uint64_t waited = 0; waited <= 2 * kLongestTick; waited += kPause) {
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    // The difference wraps around once the clock has passed that time.
    if (changed - nanoseconds(now) > kLongestTick) break;
    usleep(kPause / 1000);
  }
  // Looking for data takes the lock that a write in progress holds.
  lseek(descriptor, 0, SEEK_DATA);
}

}  // namespace

File::~File() {
  if (copy_ != nullptr) munmap(copy_, reserved());
  close();
}

void File::close() {
  if (descriptor_ >= 0) ::close(descriptor_);
  descriptor_ = -1;
}

Status File::error(const char* cause) const {
  return fail(cause == nullptr && errno == ENOMEM ? Code::out_of_memory : Code::io_error,
              "cannot read '%s': %s", path_, cause != nullptr ? cause : std::strerror(errno));
}

Status File::stat(Version& version) const {
  struct stat status;
  if (descriptor_ < 0 || fstat(descriptor_, &status) != 0) return error(nullptr);
  version = {status.st_dev,
             status.st_ino,
             static_cast<uint64_t>(status.st_size),
             status.st_nlink,
             nanoseconds(status.st_mtim),
             nanoseconds(status.st_ctim)};
  return S_ISREG(status.st_mode) ? Status() : error("it is not a regular file");
}

// Without O_NONBLOCK, opening a pipe would wait for a writer.
Status File::open(const char* path) { return adopt(path, ::open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)); }

Status File::adopt(const char* path, int descriptor) {
  path_ = path;
  descriptor_ = descriptor;
  TRY(stat(version_));
  outwait_writes(descriptor_, version_.changed);
  return {};
}

Status File::compare(const Version& now, bool may_be_replaced) const {
  const bool unchanged =
      now.device == version_.device && now.inode == version_.inode && now.size == version_.size &&
      now.modified == version_.modified &&
      (now.changed == version_.changed || (may_be_replaced && now.links != version_.links));
  return unchanged ? Status() : error("it changed while the model was loading");
}

Status File::check_unchanged(bool may_be_replaced) const {
  if (descriptor_ < 0) return read(0, nullptr, 0);
  Version now{};
  TRY(stat(now));
  return compare(now, may_be_replaced);
}

Status File::read(size_t offset, void* to, size_t size) const {
  File reopened;
  if (descriptor_ < 0) {
    TRY(reopened.open(path_));
    TRY(compare(reopened.version_, false));
  }
  for (size_t done = 0; done < size;) {
    const ssize_t got = pread(max(descriptor_, reopened.descriptor_), static_cast<char*>(to) + done,
                              size - done, static_cast<off_t>(offset + done));
    if (got > 0) {
      done += got;
    } else if (got == 0 || errno != EINTR) {
      return error(got == 0 ? "it is shorter than the model says" : nullptr);
    }
  }
  return {};
}

size_t File::reserved() const { return size() + size() / kChunk + 1; }

Status File::reserve_copy(Bytes& copy) {
  void* memory =
      mmap(nullptr, reserved(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) return error(nullptr);
  // Or else each chunk that is filled would take a huge page.
  madvise(memory, reserved(), MADV_NOHUGEPAGE);
  copy_ = static_cast<uint8_t*>(memory);
  copy = {copy_, size()};
  return {};
}

Status File::fill(Bytes part) const {
  const size_t end = part.end() - copy_;
  for (size_t at = (part.begin() - copy_) / kChunk * kChunk; at < end; at += kChunk) {
    uint8_t& filled = copy_[size() + at / kChunk];
    if (filled != 0) continue;
    filled = 1;
    TRY(read(at, copy_ + at, min(kChunk, size() - at)));
  }
  return {};
}

void File::empty_copy() const { madvise(copy_, reserved(), MADV_DONTNEED); }

}  // namespace whittle
