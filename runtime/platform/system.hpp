// All that the runtime asks of the operating system. A port implements these functions in a file
// beside this one, which is empty for every other system. Beyond them, the runtime uses only the C library's
// strings, numbers and malloc.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace whittle::platform {

#if defined(_WIN32)
inline constexpr bool kIsWindows = true;
#else
inline constexpr bool kIsWindows = false;
#endif

// The first place where `text` holds `part`, or null.
#if defined(_WIN32)
const void* find_bytes(const void* text, size_t size, const void* part, size_t part_size);
#else
inline const void* find_bytes(const void* text, size_t size, const void* part, size_t part_size) {
  return memmem(text, size, part, part_size);
}
#endif

// snprintf for one real number, with a format such as "%.*e". No other formatting may have such a number.
#if defined(__wasm__)
int print_real(char* text, size_t room, const char* format, int precision, double value);
#else
inline int print_real(char* text, size_t room, const char* format, int precision, double value) {
  return std::snprintf(text, room, format, precision, value);
}
#endif

// Files. A function that fails leaves its cause for last_error().

using Descriptor = int;
inline constexpr Descriptor kNoFile = -1;
// In bytes, including the NUL.
inline constexpr size_t kLongestPath = 4096;

// What tells one version of a file from another.
struct FileVersion {
  uint64_t device;
  uint64_t inode;
  uint64_t size;
  uint64_t links;
  // The mtime and ctime, in nanoseconds. A program can set `modified` to any time, but not `changed`.
  uint64_t modified;
  uint64_t changed;
  bool is_regular;
};

// Opens a file for reading. It never blocks, even on a pipe.
Descriptor open_file(const char* path);
// Like open_file(), for a path from resolve_path(). Fails if any part of the path has since become a link.
// Overwrites `path`.
Descriptor open_without_links(char* path);
void close_file(Descriptor file);
bool read_version(Descriptor file, FileVersion& version);
// Waits for writes in progress, so that any write that completes later gives the file a different version.
void outwait_writes(Descriptor file, const FileVersion& version);
// The number of bytes that were read: 0 at the end of the file, and negative after an error.
ptrdiff_t read_at(Descriptor file, size_t offset, void* to, size_t size);
// Writes the absolute path, without links and with forward slashes, into `resolved`, which has room for
// kLongestPath. Paths are UTF-8 on Windows too.
bool resolve_path(const char* path, char* resolved);
// The character before the file's own name, or null.
inline const char* last_separator(const char* path) {
  const char* found = nullptr;
  for (; *path != '\0'; ++path) {
    if (*path == '/' || (kIsWindows && (*path == '\\' || *path == ':'))) found = path;
  }
  return found;
}
#if defined(_WIN32)
// `narrow` has room for kLongestPath.
bool to_utf8(const wchar_t* path, char* narrow);
#endif
const char* last_error();
bool last_error_is_lack_of_memory();

// Pages.

inline constexpr size_t kHugePage = size_t{2} << 20;

// Null if memory ran out. A large block gets huge pages where the system has them.
void* allocate_aligned(size_t size, size_t alignment);
#if defined(_WIN32)
void release_aligned(void* memory);
#else
[[gnu::always_inline]] inline void release_aligned(void* memory) { std::free(memory); }
#endif

// WebAssembly has only one heap, so there these pages are ordinary memory.
#if defined(__wasm__)
inline constexpr bool kPagesAreZero = false;
#else
inline constexpr bool kPagesAreZero = true;
#endif
// Addresses that read as zeros, and take no memory until they are written. Null on failure.
void* reserve_pages(size_t size);
// Gives their memory back, so that they read as zeros again.
void empty_pages(void* pages, size_t size);
void release_pages(void* pages, size_t size);

// Threads.

using Thread = uintptr_t;

// Those that the process may run on, or fewer if it has a quota.
int cpu_count();
// The id changes in a forked child, which has none of its parent's threads.
int process_id();
// The new thread blocks all signals, so that it never handles those of the host program.
bool start_thread(void* (*entry)(void*), void* argument, Thread& thread);
void join_thread(Thread thread);
// Sleeps until wake_all() is called on the word, unless the word no longer has this value. It may also return
// for no reason.
void sleep_while(const uint32_t& word, uint32_t value);
void wake_all(const uint32_t& word);
// One turn of a loop that waits for another thread.
void relax(unsigned turn);

// Time, randomness and the environment.

uint64_t steady_milliseconds();
// Only the instrumented build needs it.
uint64_t steady_nanoseconds();
bool random_word(uint64_t& word);
// Null if it is unset or empty.
const char* environment_variable(const char* name);

}  // namespace whittle::platform
