// Windows 8 and later.
#if defined(_WIN32)

#define WIN32_LEAN_AND_MEAN
#include <malloc.h>
#include <windows.h>
// This needs windows.h before it.
#include <bcrypt.h>

#include <cstring>
#include <cwchar>

#include "platform/system.hpp"

namespace whittle::platform {
namespace {

constexpr int kWideLength = kLongestPath;

// A handle has only 32 bits that matter, and the invalid one is -1, as kNoFile is.
HANDLE handle_of(Descriptor file) { return LongToHandle(file); }

uint64_t join(DWORD high, DWORD low) { return uint64_t{high} << 32 | low; }

// With the prefix \\?\, a path may be longer than 260 characters. It then has to be absolute.
HANDLE open_path(const char* path, DWORD access, DWORD sharing) {
  constexpr int kRoomForPrefix = 6;
  wchar_t given[kWideLength];
  wchar_t buffer[kRoomForPrefix + kWideLength];
  wchar_t* whole = buffer + kRoomForPrefix;
  if (MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, given, kWideLength) == 0)
    return INVALID_HANDLE_VALUE;
  const DWORD length = GetFullPathNameW(given, kWideLength, whole, nullptr);
  if (length >= kWideLength) SetLastError(ERROR_FILENAME_EXCED_RANGE);
  if (length == 0 || length >= kWideLength) return INVALID_HANDLE_VALUE;
  if (whole[1] == L':') {
    std::wmemcpy(whole -= 4, LR"(\\?\)", 4);
  } else if (whole[2] != L'?' && whole[2] != L'.') {
    std::wmemcpy(whole = buffer, LR"(\\?\UNC)", kRoomForPrefix + 1);
  }
  // That flag lets folders be opened too.
  return CreateFileW(whole, access, sharing, nullptr, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, nullptr);
}

bool path_of(HANDLE file, char* path) {
  wchar_t buffer[kWideLength];
  const DWORD length = GetFinalPathNameByHandleW(file, buffer, kWideLength, 0);
  if (length <= 4 || length >= kWideLength) return false;
  if (buffer[length - 1] == L'\\') buffer[length - 1] = L'\0';
  wchar_t* start = buffer + 4;
  if (std::wcsncmp(start, L"UNC\\", 4) == 0) *(start += 2) = L'\\';
  for (wchar_t* at = start; *at != L'\0'; ++at) *at = *at == L'\\' ? L'/' : *at;
  return to_utf8(start, path);
}

}  // namespace

// Nothing can write to a file that is open like this, so there are no writes to wait for.
const void* find_bytes(const void* text, size_t size, const void* part, size_t part_size) {
  for (const char* at = static_cast<const char*>(text); size >= part_size; ++at, --size) {
    if (std::memcmp(at, part, part_size) == 0) return at;
  }
  return nullptr;
}

Descriptor open_file(const char* path) {
  return HandleToLong(open_path(path, GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_DELETE));
}

void outwait_writes(Descriptor /*file*/, const FileVersion& /*version*/) {}

Descriptor open_without_links(char* path) {
  const Descriptor file = open_file(path);
  char real[kLongestPath];
  if (file == kNoFile || (path_of(handle_of(file), real) && std::strcmp(real, path) == 0)) return file;
  close_file(file);
  SetLastError(ERROR_ACCESS_DENIED);
  return kNoFile;
}

void close_file(Descriptor file) { CloseHandle(handle_of(file)); }

bool read_version(Descriptor file, FileVersion& version) {
  BY_HANDLE_FILE_INFORMATION facts{};
  const bool is_on_disk = GetFileType(handle_of(file)) == FILE_TYPE_DISK;
  if (is_on_disk && GetFileInformationByHandle(handle_of(file), &facts) == 0) return false;
  const uint64_t written = join(facts.ftLastWriteTime.dwHighDateTime, facts.ftLastWriteTime.dwLowDateTime);
  version = {facts.dwVolumeSerialNumber,
             join(facts.nFileIndexHigh, facts.nFileIndexLow),
             join(facts.nFileSizeHigh, facts.nFileSizeLow),
             facts.nNumberOfLinks,
             written,
             written,
             is_on_disk && (facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) == 0};
  return true;
}

ptrdiff_t read_at(Descriptor file, size_t offset, void* to, size_t size) {
  constexpr size_t kMostAtOnce = 1 << 30;
  OVERLAPPED place{};
  place.Offset = static_cast<DWORD>(offset);
  place.OffsetHigh = static_cast<DWORD>(offset >> 32);
  DWORD got = 0;
  if (ReadFile(handle_of(file), to, size < kMostAtOnce ? size : kMostAtOnce, &got, &place) != 0) return got;
  return GetLastError() == ERROR_HANDLE_EOF ? 0 : -1;
}

bool resolve_path(const char* path, char* resolved) {
  HANDLE file = open_path(path, 0, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE);
  if (file == INVALID_HANDLE_VALUE) return false;
  const bool found = path_of(file, resolved);
  CloseHandle(file);
  return found;
}

bool to_utf8(const wchar_t* path, char* narrow) {
  return WideCharToMultiByte(CP_UTF8, 0, path, -1, narrow, kLongestPath, nullptr, nullptr) != 0;
}

// The system's own texts are in the user's language and code page, and would need a buffer for each thread.
const char* last_error() {
  switch (GetLastError()) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND: return "No such file or directory";
    case ERROR_ACCESS_DENIED: return "Permission denied";
    case ERROR_SHARING_VIOLATION: return "another program has it open for writing";
    case ERROR_NO_UNICODE_TRANSLATION: return "its path is not UTF-8";
    case ERROR_INVALID_NAME:
    case ERROR_INSUFFICIENT_BUFFER:
    case ERROR_FILENAME_EXCED_RANGE: return "its path is invalid or too long";
    default: return last_error_is_lack_of_memory() ? "out of memory" : "the system reported an error";
  }
}

bool last_error_is_lack_of_memory() {
  const DWORD code = GetLastError();
  return code == ERROR_NOT_ENOUGH_MEMORY || code == ERROR_OUTOFMEMORY || code == ERROR_COMMITMENT_LIMIT;
}

void* allocate_aligned(size_t size, size_t alignment) { return _aligned_malloc(size, alignment); }

void release_aligned(void* memory) { _aligned_free(memory); }

void* reserve_pages(size_t size) {
  return VirtualAlloc(nullptr, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void empty_pages(void* pages, size_t size) { std::memset(pages, 0, size); }

void release_pages(void* pages, size_t /*size*/) { VirtualFree(pages, 0, MEM_RELEASE); }

int cpu_count() {
  DWORD_PTR allowed = 0;
  DWORD_PTR all = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all);
  int count = 0;
  for (; allowed != 0; allowed &= allowed - 1) ++count;
  return count > 0 ? count : 1;
}

int process_id() { return static_cast<int>(GetCurrentProcessId()); }

// On x86-64 the two kinds of function differ only in a result that nobody reads.
bool start_thread(void* (*entry)(void*), void* argument, Thread& thread) {
  const auto routine = reinterpret_cast<LPTHREAD_START_ROUTINE>(reinterpret_cast<void (*)()>(entry));
  thread = reinterpret_cast<Thread>(CreateThread(nullptr, 0, routine, argument, 0, nullptr));
  return thread != 0;
}

void join_thread(Thread thread) {
  WaitForSingleObject(reinterpret_cast<HANDLE>(thread), INFINITE);
  CloseHandle(reinterpret_cast<HANDLE>(thread));
}

void sleep_while(const uint32_t& word, uint32_t value) {
  WaitOnAddress(const_cast<uint32_t*>(&word), &value, sizeof(word), INFINITE);
}

void wake_all(const uint32_t& word) { WakeByAddressAll(const_cast<uint32_t*>(&word)); }

void relax(unsigned turn) {
  if (turn % 64 == 63) SwitchToThread();
  YieldProcessor();
}

uint64_t steady_milliseconds() { return GetTickCount64(); }

bool random_word(uint64_t& word) {
  return BCryptGenRandom(nullptr, reinterpret_cast<PUCHAR>(&word), sizeof(word),
                         BCRYPT_USE_SYSTEM_PREFERRED_RNG) == 0;
}

const char* environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : nullptr;
}

}  // namespace whittle::platform

#endif
