#include "base/weight_store.hpp"

#include "platform/system.hpp"

namespace whittle {

void* WeightStore::allocate(size_t size) {
  if (kSeparateAllocations || kIs32Bit || heap_.limited()) return Heap::allocate(&heap_, size);
  size = round_up(max(size, 1), kCacheLine);
  total_ += size;
  if (size > room_) {
    // Chunks are used only once the weights would fill a huge page, so that a small model does not pay for
    // one. The unwritten part of a chunk takes no memory, but it does take address space, which may be
    // limited too. If no chunk can be had, the weights get a block of their own.
    const size_t chunk_size = 32 * platform::kHugePage - kCacheLine;
    void* chunk =
        total_ >= platform::kHugePage && size < chunk_size ? Heap::allocate(&heap_, chunk_size) : nullptr;
    if (chunk == nullptr) return Heap::allocate(&heap_, size);
    next_ = static_cast<char*>(chunk);
    room_ = chunk_size;
  }
  next_ += size;
  room_ -= size;
  return next_ - size;
}

}  // namespace whittle
