// The memory of one session, counted against its limit.
//
// Tensors that do not fit are errors. The loader's many small records are not checked one by one: if one does
// not fit, the load is abandoned in a single jump, and the heap frees whatever the jump left behind.
#pragma once

#include <csetjmp>

#include "base/basics.hpp"
#include "base/status.hpp"

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define WHITTLE_CLANG_ASAN
#endif
#endif

namespace whittle {

// AddressSanitizer only sees overruns between separate allocations.
#if defined(__SANITIZE_ADDRESS__) || defined(WHITTLE_CLANG_ASAN)
inline constexpr bool kSeparateAllocations = true;
#else
inline constexpr bool kSeparateAllocations = false;
#endif

inline constexpr size_t kHugePage = size_t{2} << 20;

class Heap {
 public:
  Heap() = default;
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;
  ~Heap();

  // In bytes; 0 for none.
  void set_limit(size_t limit) { limit_ = limit; }
  bool limited() const { return limit_ != 0; }
  size_t limit() const { return limit_; }
  // For two heaps that share a limit, while no run is under way: what one holds is charged to the other.
  size_t used() const { return used_; }
  void charge(size_t size) { used_ += size; }

  // Uninitialized and aligned to a cache line; null if memory ran out. A null heap counts nothing.
  static void* allocate(Heap* heap, size_t size);
  // Takes null too.
  static void release(void* memory);
  // Stops counting memory that a run allocated, so that it may outlive the heap.
  static void disown(void* memory);
  [[gnu::cold]] static Status refuse(const Heap* heap, size_t size);

  // Calls `load`, or as much of it as comes before abandon_load(). For one thread.
  Status guard_load(FunctionRef<Status()> load);
  enum Cause : uint8_t { kNoMemory = 1, kTooCostly };
  [[noreturn, gnu::cold]] void abandon_load(Cause cause = kNoMemory);

  // While a node is folded: the bytes that it may still allocate. Each allocation is subtracted first, and
  // fails if that leaves this negative. For the loading thread only.
  int64_t* allowance = nullptr;

 private:
  struct Block;

  bool try_count(size_t size);

  size_t limit_ = 0;
  size_t used_ = 0;
  // The blocks allocated while loading.
  Block* loaded_ = nullptr;
  std::jmp_buf* way_out_ = nullptr;
};

}  // namespace whittle
