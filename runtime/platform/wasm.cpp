// WebAssembly. Its system is js/whittle.mjs, which supplies the imports below.
#if defined(__wasm__)

#include "platform/system.hpp"

#define FROM_HOST(name) __attribute__((import_module("host"), import_name(#name))) name

extern "C" {
// Files are arrays that the host holds, and are known by number. The first two give -1 and false for none.
int FROM_HOST(file_open)(const char* path);
bool FROM_HOST(file_resolve)(const char* path, char* resolved, size_t room);
double FROM_HOST(file_size)(int file);
ptrdiff_t FROM_HOST(file_read)(int file, size_t offset, void* to, size_t size);
double FROM_HOST(milliseconds)();
uint64_t FROM_HOST(random_word)();
// Hands the thread to a worker that the host has started for this session. False if there is none left.
bool FROM_HOST(thread_start)(void* thread, void* stack_end);
}

namespace whittle::platform {
namespace {

bool lacked_memory;

}  // namespace

Descriptor open_file(const char* path) {
  lacked_memory = false;
  return file_open(path);
}

Descriptor open_without_links(char* path) { return open_file(path); }

void close_file(Descriptor /*file*/) {}

bool read_version(Descriptor file, FileVersion& version) {
  version = {0, static_cast<uint64_t>(file), static_cast<uint64_t>(file_size(file)), 1, 0, 0, true};
  return true;
}

void outwait_writes(Descriptor /*file*/, const FileVersion& /*version*/) {}

ptrdiff_t read_at(Descriptor file, size_t offset, void* to, size_t size) {
  return file_read(file, offset, to, size);
}

bool resolve_path(const char* path, char* resolved) { return file_resolve(path, resolved, kLongestPath); }

const char* last_error() {
  return lacked_memory ? "out of memory" : "it is not among the option externalData";
}

bool last_error_is_lack_of_memory() { return lacked_memory; }

void* allocate_aligned(size_t size, size_t alignment) {
  void* memory = nullptr;
  return posix_memalign(&memory, alignment, size) == 0 ? memory : nullptr;
}

void* reserve_pages(size_t size) {
  void* memory = std::malloc(size);
  lacked_memory = memory == nullptr;
  return memory;
}

void release_pages(void* pages, size_t /*size*/) { std::free(pages); }

void empty_pages(void* pages, size_t size) { __builtin_memset(pages, 0, size); }

// The host always says how many threads it has started.
int cpu_count() { return 1; }

int process_id() { return 0; }

void relax(unsigned /*turn*/) {}

uint64_t steady_milliseconds() { return static_cast<uint64_t>(milliseconds()); }

bool random_word(uint64_t& word) {
  word = ::random_word();
  return true;
}

const char* environment_variable(const char* /*name*/) { return nullptr; }

#if defined(__wasm_atomics__)

namespace {

struct Helper {
  alignas(16) char stack[256 << 10];
  void* (*entry)(void*);
  void* argument;
  bool finished;
};

// wasi-libc's allocator is not made for threads, so the linker sends its calls through this lock.
class AllocatorLock {
 public:
  AllocatorLock() {
    while (__atomic_exchange_n(&locked_, true, __ATOMIC_ACQUIRE)) {
    }
  }
  ~AllocatorLock() { __atomic_store_n(&locked_, false, __ATOMIC_RELEASE); }

 private:
  static inline bool locked_ = false;
};

}  // namespace

#define LOCKED(Result, name, parameters, arguments) \
  extern "C" Result __real_##name parameters;       \
  extern "C" Result __wrap_##name parameters {      \
    const AllocatorLock lock;                       \
    return __real_##name arguments;                 \
  }
LOCKED(void*, malloc, (size_t size), (size))
LOCKED(void*, calloc, (size_t count, size_t size), (count, size))
LOCKED(int, posix_memalign, (void** memory, size_t alignment, size_t size), (memory, alignment, size))
LOCKED(void, free, (void* memory), (memory))

extern "C" __attribute__((export_name("thread_main"))) void thread_main(Helper* helper) {
  helper->entry(helper->argument);
  __atomic_store_n(&helper->finished, true, __ATOMIC_RELEASE);
}

bool start_thread(void* (*entry)(void*), void* argument, Thread& thread) {
  auto* helper = static_cast<Helper*>(std::malloc(sizeof(Helper)));
  if (helper == nullptr) return false;
  helper->entry = entry;
  helper->argument = argument;
  helper->finished = false;
  thread = reinterpret_cast<Thread>(helper);
  if (thread_start(helper, helper->stack + sizeof(helper->stack))) return true;
  std::free(helper);
  return false;
}

// A page's main thread is not allowed to sleep.
void join_thread(Thread thread) {
  auto* helper = reinterpret_cast<Helper*>(thread);
  while (!__atomic_load_n(&helper->finished, __ATOMIC_ACQUIRE)) {
  }
  std::free(helper);
}

void sleep_while(const uint32_t& word, uint32_t value) {
  __builtin_wasm_memory_atomic_wait32(reinterpret_cast<int*>(const_cast<uint32_t*>(&word)), value, -1);
}

void wake_all(const uint32_t& word) {
  __builtin_wasm_memory_atomic_notify(reinterpret_cast<int*>(const_cast<uint32_t*>(&word)), UINT32_MAX);
}

#else

bool start_thread(void* (* /*entry*/)(void*), void* /*argument*/, Thread& /*thread*/) { return false; }
void join_thread(Thread /*thread*/) {}
void sleep_while(const uint32_t& /*word*/, uint32_t /*value*/) {}
void wake_all(const uint32_t& /*word*/) {}

#endif

}  // namespace whittle::platform

#endif
