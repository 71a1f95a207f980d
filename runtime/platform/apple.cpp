// macOS and iOS. These calls are all public, so that an application's review accepts them.
#if defined(__APPLE__)

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include "platform/posix.hpp"

namespace whittle::platform {
namespace {

// There is no public futex before macOS 14.4. Threads sleep rarely, so all of them share one condition.
pthread_mutex_t sleepers_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t sleepers = PTHREAD_COND_INITIALIZER;

constexpr int kAnonymous = MAP_PRIVATE | MAP_ANON;

}  // namespace

Descriptor open_without_links(char* path) {
  return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW_ANY);
}

void close_file(Descriptor file) { close(file); }

// APFS takes a file's times from a clock of nanoseconds, so every write changes them.
void outwait_writes(Descriptor /*file*/, const FileVersion& /*version*/) {}

void* allocate_aligned(size_t size, size_t alignment) {
  void* memory = nullptr;
  return posix_memalign(&memory, alignment, size) == 0 ? memory : nullptr;
}

void* reserve_pages(size_t size) {
  void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, kAnonymous, -1, 0);
  return pages != MAP_FAILED ? pages : nullptr;
}

void empty_pages(void* pages, size_t size) {
  mmap(pages, size, PROT_READ | PROT_WRITE, kAnonymous | MAP_FIXED, -1, 0);
}

int cpu_count() {
  const auto count = static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
  return count > 0 ? count : 1;
}

int process_id() { return getpid(); }

void sleep_while(const uint32_t& word, uint32_t value) {
  pthread_mutex_lock(&sleepers_lock);
  if (__atomic_load_n(&word, __ATOMIC_SEQ_CST) == value) pthread_cond_wait(&sleepers, &sleepers_lock);
  pthread_mutex_unlock(&sleepers_lock);
}

void wake_all(const uint32_t& /*word*/) {
  pthread_mutex_lock(&sleepers_lock);
  pthread_cond_broadcast(&sleepers);
  pthread_mutex_unlock(&sleepers_lock);
}

void relax(unsigned turn) {
  if (turn % 64 == 63) sched_yield();
#if defined(__x86_64__)
  __builtin_ia32_pause();
#else
  __asm__ volatile("isb");
#endif
}

bool random_word(uint64_t& word) {
  arc4random_buf(&word, sizeof(word));
  return true;
}

}  // namespace whittle::platform

#endif
