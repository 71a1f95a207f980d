// Large memory. It asks for huge pages, which take fewer faults to fill and fewer TLB entries to stream.
#pragma once

#include "base/basics.hpp"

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

inline constexpr size_t kCacheLine = 64;

// `size` is a multiple of kCacheLine, and so is the address. Null if memory ran out. Release with free().
void* allocate_aligned(size_t size);

// Packed weights, side by side in the order that a run reads them.
class WeightStore {
 public:
  WeightStore() = default;
  WeightStore(const WeightStore&) = delete;
  WeightStore& operator=(const WeightStore&) = delete;
  ~WeightStore();

  // Uninitialized and aligned to a cache line; null if memory ran out.
  void* allocate(size_t size);

 private:
  void* chunks_ = nullptr;
  char* next_ = nullptr;
  size_t room_ = 0;
  size_t total_ = 0;
};

}  // namespace whittle
