// Linux, with glibc from 2.17, musl or Android's C library.
//
// Each function that is imported from the C library adds about 80 bytes to a package. Those that would only
// pass their arguments to the kernel, alike on every architecture, go through syscall().
#if defined(__linux__)

#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include "platform/posix.hpp"

namespace whittle::platform {
namespace {

void advise(void* pages, size_t size, int advice) { syscall(SYS_madvise, pages, size, advice); }

constexpr size_t kLineSize = 1024;

// Returns `text`, which is empty if the file cannot be read.
char* read_small_file(const char* path, char* text) {
  const Descriptor file = open_file(path);
  const ptrdiff_t size = read_at(file, 0, text, kLineSize - 1);
  text[size > 0 ? size : 0] = '\0';
  if (file != kNoFile) close_file(file);
  return text;
}

char* read_group_file(const char* group, const char* name, char* text) {
  char path[2 * kLineSize];
  std::snprintf(path, sizeof path, "/sys/fs/cgroup%s/%s", group, name);
  return read_small_file(path, text);
}

// Without a quota, the text is "max" or -1. A fraction of a CPU counts as one more.
void limit_to_quota(int& count, const char* quota_text, const char* period_text) {
  const uint64_t quota = std::strtoull(quota_text, nullptr, 10);
  const uint64_t period = period_text != nullptr ? std::strtoull(period_text, nullptr, 10) : 0;
  if (quota != 0 && period != 0 && (quota - 1) / period < static_cast<uint64_t>(count))
    count = static_cast<int>((quota - 1) / period) + 1;
}

}  // namespace

Descriptor open_without_links(char* path) {
  int descriptor = open("/", O_PATH | O_CLOEXEC);
  for (char* rest = path + 1; descriptor >= 0 && rest != nullptr;) {
    const char* name = strsep(&rest, "/");
    const int parent = descriptor;
    descriptor = openat(parent, name, O_NOFOLLOW | O_CLOEXEC | (rest != nullptr ? O_PATH : O_NONBLOCK));
    close_file(parent);
  }
  return descriptor;
}

void close_file(Descriptor file) { syscall(SYS_close, file); }

// A write can only be detected by the file's timestamps, which are set as the write begins, from a clock that
// ticks every few milliseconds. Waiting for that clock's next tick ensures that a later write changes them.
void outwait_writes(Descriptor file, const FileVersion& version) {
  constexpr uint64_t kLongestTick = 10'000'000;
  constexpr uint64_t kPause = 500'000;
  for (uint64_t waited = 0; waited <= 2 * kLongestTick; waited += kPause) {
    // The unsigned difference wraps around once the clock has passed `version.changed`.
    if (version.changed - read_clock(CLOCK_REALTIME_COARSE) > kLongestTick) break;
    const timespec pause{0, kPause};
    // On 32 bits, the C library's time may be wider than this call's.
    static_cast<void>(sizeof(void*) == 8 ? syscall(SYS_nanosleep, &pause, nullptr)
                                         : nanosleep(&pause, nullptr));
  }
  // SEEK_DATA takes the lock that a write in progress holds, and so waits for that write to finish.
  syscall(SYS_lseek, file, 0L, SEEK_DATA);
}

void* allocate_aligned(size_t size, size_t alignment) {
  // Huge pages take fewer faults to fill and fewer TLB entries to stream.
  const bool huge = size >= kHugePage;
  void* memory = nullptr;
  if (posix_memalign(&memory, huge ? kHugePage : alignment, size) != 0) return nullptr;
  if (huge) advise(memory, size / kHugePage * kHugePage, MADV_HUGEPAGE);
  return memory;
}

void* reserve_pages(size_t size) {
  void* pages =
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) return nullptr;
  // Otherwise writing one byte could take a whole huge page.
  advise(pages, size, MADV_NOHUGEPAGE);
  return pages;
}

void empty_pages(void* pages, size_t size) { advise(pages, size, MADV_DONTNEED); }

int cpu_count() {
  uint8_t cpus[sizeof(cpu_set_t)];
  const int64_t size = syscall(SYS_sched_getaffinity, 0, sizeof cpus, cpus);
  int count = size > 0 ? 0 : 1;
  for (int64_t cpu = 0; cpu < 8 * size; ++cpu) count += cpus[cpu >> 3] >> (cpu & 7) & 1;
  // In a container, threads beyond its quota only make the others wait. Version 1 of control groups has the
  // quota and the period in two files. Version 2 has them in one, for the group and for each above it.
  char quota[kLineSize];
  char period[kLineSize];
  char groups[kLineSize];
  limit_to_quota(count, read_group_file("/cpu", "cpu.cfs_quota_us", quota),
                 read_group_file("/cpu", "cpu.cfs_period_us", period));
  char* group = read_small_file("/proc/self/cgroup", groups);
  while (*group != '\0' && std::strncmp(group, "0::/", 4) != 0) ++group;
  if (*group != '\0') group += 3;
  for (size_t end = std::strcspn(group, "\n") + 1; end-- > 0;) {
    if (group[end] != '/' && group[end] != '\n') continue;
    group[end] = '\0';
    limit_to_quota(count, quota, std::strchr(read_group_file(group, "cpu.max", quota), ' '));
  }
  return count;
}

int process_id() { return static_cast<int>(syscall(SYS_getpid)); }

void sleep_while(const uint32_t& word, uint32_t value) {
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, value, nullptr);
}

void wake_all(const uint32_t& word) { syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, INT_MAX); }

// Yields the CPU now and then, since the thread that is being waited for may need it.
void relax(unsigned turn) {
  if (turn % 64 == 63) syscall(SYS_sched_yield);
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("isb");
#endif
}

bool random_word(uint64_t& word) { return syscall(SYS_getrandom, &word, sizeof(word), 0) == sizeof(word); }

}  // namespace whittle::platform

#endif
