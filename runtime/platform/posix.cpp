// What Linux and Apple's systems do alike.
#if defined(__linux__) || defined(__APPLE__)

#include "platform/posix.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <csignal>
#include <cstring>

namespace whittle::platform {

static_assert(kLongestPath >= PATH_MAX && sizeof(pthread_t) == sizeof(Thread));

Descriptor open_file(const char* path) { return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); }

bool read_version(Descriptor file, FileVersion& version) {
  struct stat status;
  if (fstat(file, &status) != 0) return false;
#if defined(__APPLE__)
  const timespec& modified = status.st_mtimespec;
  const timespec& changed = status.st_ctimespec;
#else
  const timespec& modified = status.st_mtim;
  const timespec& changed = status.st_ctim;
#endif
  version = {static_cast<uint64_t>(status.st_dev),
             status.st_ino,
             static_cast<uint64_t>(status.st_size),
             status.st_nlink,
             nanoseconds(modified),
             nanoseconds(changed),
             S_ISREG(status.st_mode)};
  return true;
}

ptrdiff_t read_at(Descriptor file, size_t offset, void* to, size_t size) {
  for (;;) {
    const ssize_t got = pread(file, to, size, static_cast<off_t>(offset));
    if (got >= 0 || errno != EINTR) return got;
  }
}

bool resolve_path(const char* path, char* resolved) { return realpath(path, resolved) != nullptr; }

const char* last_error() { return std::strerror(errno); }

bool last_error_is_lack_of_memory() { return errno == ENOMEM; }

void release_pages(void* pages, size_t size) { munmap(pages, size); }

bool start_thread(void* (*entry)(void*), void* argument, Thread& thread) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t started{};
  const bool ok = pthread_create(&started, nullptr, entry, argument) == 0;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  thread = __builtin_bit_cast(Thread, started);
  return ok;
}

void join_thread(Thread thread) { pthread_join(__builtin_bit_cast(pthread_t, thread), nullptr); }

uint64_t steady_milliseconds() { return read_clock(CLOCK_MONOTONIC) / 1'000'000; }

uint64_t steady_nanoseconds() { return read_clock(CLOCK_MONOTONIC); }

const char* environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : nullptr;
}

}  // namespace whittle::platform

#endif
