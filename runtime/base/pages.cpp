#include "base/pages.hpp"

#include <sys/mman.h>

#include <cstdlib>

namespace whittle {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;

}  // namespace

void* allocate_aligned(size_t size) {
  void* memory = nullptr;
  const bool huge = size >= kHugePage;
  if (posix_memalign(&memory, huge ? kHugePage : kCacheLine, size) != 0) return nullptr;
  if (huge) madvise(memory, size / kHugePage * kHugePage, MADV_HUGEPAGE);
  return memory;
}

WeightStore::~WeightStore() {
  while (chunks_ != nullptr) {
    void* previous = *static_cast<void**>(chunks_);
    std::free(chunks_);
    chunks_ = previous;
  }
}

void* WeightStore::allocate(size_t size) {
  size = round_up(max(size, 1), kCacheLine);
  total_ += size;
  if (size > room_) {
    // A small model does not pay for a huge page. The part of a chunk that is never written takes no memory.
    const size_t chunk_size =
        max(kCacheLine + size, kSeparateAllocations || total_ < kHugePage ? 0 : 32 * kHugePage);
    void* chunk = allocate_aligned(chunk_size);
    if (chunk == nullptr) return nullptr;
    *static_cast<void**>(chunk) = chunks_;
    chunks_ = chunk;
    next_ = static_cast<char*>(chunk) + kCacheLine;
    room_ = chunk_size - kCacheLine;
  }
  next_ += size;
  room_ -= size;
  return next_ - size;
}

}  // namespace whittle
