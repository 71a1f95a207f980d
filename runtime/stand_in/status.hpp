// Errors and memory, as onnxruntime's C API has them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "whittle/whittle.h"

#define ORT_TRY(call)                              \
  do {                                             \
    if (ort::Status* failed = call) return failed; \
  } while (false)

namespace ort {

enum Code : int {
  kFail = 1,
  kInvalidArgument = 2,
  kNoSuchFile = 3,
  kInvalidProtobuf = 7,
  kNotImplemented = 9,
  kInvalidGraph = 10,
};

// Null is success.
struct Status {
  int code;
  char message[16];  // as long as it needs to be
};

inline Status out_of_memory{kFail, "out of memory"};

[[gnu::noinline]] inline Status* CreateStatus(int code, const char* message) {
  const size_t size = std::strlen(message != nullptr ? message : "");
  auto* status = static_cast<Status*>(std::calloc(1, sizeof(Status) + size));
  if (status == nullptr) return &out_of_memory;
  status->code = code;
  if (size != 0) std::memcpy(reinterpret_cast<char*>(status) + offsetof(Status, message), message, size);
  return status;
}
inline int GetErrorCode(const Status* status) { return status != nullptr ? status->code : 0; }
inline const char* GetErrorMessage(const Status* status) { return status != nullptr ? status->message : ""; }
inline void ReleaseStatus(Status* status) {
  if (status != &out_of_memory) std::free(status);
}

[[gnu::noinline]] inline Status* invalid(const char* message) {
  return CreateStatus(kInvalidArgument, message);
}
[[gnu::noinline]] inline Status* out_of_range() { return invalid("an index or a size is out of range"); }

// Frees the error.
[[gnu::noinline]] inline Status* from(whittle_error* error) {
  if (error == nullptr) return nullptr;
  static constexpr uint8_t kCodes[] = {
      0, kInvalidArgument, kNoSuchFile, kInvalidGraph, kNotImplemented, kNotImplemented};
  const char* message = whittle_error_message(error);
  const size_t ours = whittle_error_code(error);
  const bool is_unreadable = ours == WHITTLE_INVALID_MODEL && std::strstr(message, "not an ONNX") != nullptr;
  Status* status = CreateStatus(is_unreadable          ? kInvalidProtobuf
                                : ours < sizeof kCodes ? Code{kCodes[ours]}
                                                       : kFail,
                                message);
  whittle_error_free(error);
  return status;
}

// `place` is the address of a pointer of any type.
[[gnu::noinline]] inline Status* make_zeroed(void* place, size_t size) {
  void* memory = std::calloc(1, size);
  std::memcpy(place, static_cast<void*>(&memory), sizeof memory);
  return memory != nullptr ? nullptr : &out_of_memory;
}
template <class Object>
Status* make(Object*& object, size_t extra = 0) {
  return make_zeroed(static_cast<void*>(&object), sizeof(Object) + extra);
}

inline void release(void* object) { std::free(object); }

// For the functions that only tune, and for those that have nothing to return or release.
inline Status* accept() { return nullptr; }

struct MemoryInfo {
  int allocator_type;
  int memory_type;
};
inline constexpr MemoryInfo kCpuMemory{};

inline Status* CreateCpuMemoryInfo(int allocator_type, int memory_type, MemoryInfo** out) {
  ORT_TRY(make(*out));
  **out = {allocator_type, memory_type};
  return nullptr;
}
inline Status* CreateMemoryInfo(const char* name, int allocator_type, int /*id*/, int memory_type,
                                MemoryInfo** out) {
  if (std::strcmp(name, "Cpu") != 0) return invalid("Whittle has only the memory \"Cpu\"");
  return CreateCpuMemoryInfo(allocator_type, memory_type, out);
}
inline Status* CompareMemoryInfo(const MemoryInfo* a, const MemoryInfo* b, int* out) {
  *out = a->allocator_type == b->allocator_type && a->memory_type == b->memory_type ? 0 : -1;
  return nullptr;
}
inline Status* MemoryInfoGetName(const MemoryInfo* /*info*/, const char** out) {
  *out = "Cpu";
  return nullptr;
}
inline Status* MemoryInfoGetType(const MemoryInfo* info, int* out) {
  *out = info->allocator_type;
  return nullptr;
}
inline Status* MemoryInfoGetMemType(const MemoryInfo* info, int* out) {
  *out = info->memory_type;
  return nullptr;
}
inline Status* give_zero(const void* /*object*/, int* out) {
  *out = 0;
  return nullptr;
}
inline Status* give_cpu_memory(const void* /*object*/, const MemoryInfo** out) {
  *out = &kCpuMemory;
  return nullptr;
}

// Clients call these members themselves, and may bring an allocator of their own.
struct Allocator {
  uint32_t version;
  void* (*allocate)(Allocator*, size_t);
  void (*free)(Allocator*, void*);
  const MemoryInfo* (*info)(const Allocator*);
  void* (*reserve)(Allocator*, size_t);
  void* later_members[8];
};
inline Allocator default_allocator;

inline void prepare_default_allocator() {
  constexpr size_t kAlignment = 64;
  constexpr uint32_t kFirstVersionWithReserve = 18;
  default_allocator.version = kFirstVersionWithReserve;
#if defined(_WIN32)
  default_allocator.allocate = [](Allocator*, size_t size) { return _aligned_malloc(size | 1, kAlignment); };
  default_allocator.free = [](Allocator*, void* memory) { _aligned_free(memory); };
#else
  default_allocator.allocate = [](Allocator*, size_t size) {
    return size > PTRDIFF_MAX ? nullptr : std::aligned_alloc(kAlignment, (size | (kAlignment - 1)) + 1);
  };
  default_allocator.free = [](Allocator*, void* memory) { std::free(memory); };
#endif
  default_allocator.reserve = default_allocator.allocate;
  default_allocator.info = [](const Allocator*) { return &kCpuMemory; };
}

inline Status* GetAllocatorWithDefaultOptions(Allocator** out) {
  *out = &default_allocator;
  return nullptr;
}
[[gnu::noinline]] inline Status* AllocatorAlloc(Allocator* allocator, size_t size, void** out) {
  *out = allocator->allocate(allocator, size);
  return *out != nullptr || size == 0 ? nullptr : &out_of_memory;
}
inline Status* AllocatorFree(Allocator* allocator, void* memory) {
  allocator->free(allocator, memory);
  return nullptr;
}

[[gnu::noinline]] inline Status* give_text(const char* text, Allocator* allocator, char** out) {
  const size_t size = std::strlen(text) + 1;
  ORT_TRY(AllocatorAlloc(allocator, size, reinterpret_cast<void**>(out)));
  std::memcpy(*out, text, size);
  return nullptr;
}

// Environments, thread pools' settings and the like hold nothing here, so one address stands for them all.
// That of the default allocator also serves the functions that create an allocator.
template <class... Ignored>
Status* give_token(Ignored... /*settings*/, Allocator** out) {
  return GetAllocatorWithDefaultOptions(out);
}

}  // namespace ort
