// The memory of one session, counted against its limit.
//
// A tensor or an array that does not fit gives an error where it is allocated. The loader's many small
// records are not checked one by one, which would cost kilobytes of code. If a record does not fit, the heap
// notes that the load has failed, and serves records from a reserve until the loader next checks for failure.
// The loader checks at each node and each field of the file, and every other loop that makes records must
// check too.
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
  // These let two heaps share a limit: each is charged what the other uses. Call them only while no run is
  // under way.
  size_t used() const { return used_; }
  void charge(size_t size) { used_ += size; }

  // Returns uninitialized memory aligned to a cache line, or null if memory ran out. If `heap` is null, the
  // memory counts against no limit.
  static void* allocate(Heap* heap, uint64_t wanted);
  // Takes null too.
  static void release(void* memory);
  // Stops counting memory that a run allocated, so that it may outlive the heap.
  static void disown(void* memory);
  [[gnu::cold]] static Status refuse(const Heap* heap, uint64_t size);

  // Calls `load` with the reserve allocated. If fail_load() was called meanwhile, an error for that cause
  // replaces the status of `load`. Not thread-safe.
  Status guard_load(FunctionRef<Status()> load);
  enum Failure : uint8_t { kNone, kNoMemory, kTooCostly };
  // Marks the load as failed. Only the first cause is kept.
  void fail_load(Failure cause) { failure_ = failure_ != kNone ? failure_ : cause; }
  bool load_failed() const { return failure_ != kNone; }
  // Zeroed. `size` is a multiple of the alignment that is needed.
  [[gnu::cold, gnu::returns_nonnull]] void* take_from_reserve(size_t size);

  // Set while constant folding runs a node: the bytes that the node may still allocate. Each allocation is
  // subtracted first, and fails if the result is negative. Only the loading thread may use this.
  int64_t* allowance = nullptr;

 private:
  struct Block;

  bool try_count(size_t size);

  size_t limit_ = 0;
  size_t used_ = 0;
  // The blocks that were allocated while loading. The destructor frees those that remain.
  Block* loaded_ = nullptr;
  char* reserve_ = nullptr;
  size_t reserve_used_ = 0;
  bool loading_ = false;
  Failure failure_ = kNone;
};

}  // namespace whittle
