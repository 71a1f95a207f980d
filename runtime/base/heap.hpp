// The memory of one session, counted against its limit.
//
// A tensor or an array that does not fit is an error where it is asked for. The loader's many small records
// are not checked one by one, which would cost kilobytes of code. If one does not fit, the heap notes that
// the load has failed, and serves records from a reserve until the loader next checks. It does so at each
// node, at each field of the file, and in every other loop that makes records.
#pragma once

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

  // Calls `load` with a reserve at hand. If that fails the load, its cause replaces the status. For one
  // thread.
  Status guard_load(FunctionRef<Status()> load);
  enum Failure : uint8_t { kNone, kNoMemory, kTooCostly };
  // The first cause counts.
  void fail_load(Failure cause) { failure_ = failure_ != kNone ? failure_ : cause; }
  bool load_failed() const { return failure_ != kNone; }
  // Zeroed. `size` is a multiple of the alignment that is needed.
  [[gnu::cold, gnu::returns_nonnull]] void* take_from_reserve(size_t size);

  // While a node is folded: the bytes that it may still allocate. Each allocation is subtracted first, and
  // fails if that leaves this negative. For the loading thread only.
  int64_t* allowance = nullptr;

 private:
  struct Block;

  bool try_count(size_t size);

  size_t limit_ = 0;
  size_t used_ = 0;
  // The blocks that were allocated while loading, which go with the heap.
  Block* loaded_ = nullptr;
  char* reserve_ = nullptr;
  size_t reserve_used_ = 0;
  bool loading_ = false;
  Failure failure_ = kNone;
};

}  // namespace whittle
