#include "base/arena.hpp"

#include <new>

namespace whittle {
namespace {

// Finding a gap takes time linear in the number of live buffers, so any beyond this limit, such as the items
// of a long sequence, go to the heap.
constexpr size_t kMostLive = kSeparateAllocations ? 0 : 256;

}  // namespace

Buffer* allocate_buffer(Memory memory, size_t size) {
  size = sizeof(Buffer) + round_up(size, kSeparateAllocations ? 1 : sizeof(Buffer));
  Arena* arena = memory.arena;
  if (arena != nullptr && arena->live_count_ == kMostLive) arena = nullptr;

  size_t offset = 0;
  Buffer** link = nullptr;
  if (arena != nullptr) {
    for (link = &arena->live_; *link != nullptr && (*link)->offset - offset < size; link = &(*link)->next) {
      offset = (*link)->offset + (*link)->size;
    }
  }
  const bool fits = arena != nullptr && offset + size <= arena->capacity_;
  void* place = fits ? arena->block_ + offset : Heap::allocate(memory.heap, size);
  if (place == nullptr) return nullptr;

  auto* buffer = new (place) Buffer{1, 0, arena, offset, size, nullptr, nullptr};
  if (arena != nullptr) {
    buffer->next = *link;
    *link = buffer;
    ++arena->live_count_;
    arena->peak_ = max(arena->peak_, offset + size);
  }
  return buffer;
}

void free_buffer(Buffer* buffer) {
  if (Arena* arena = buffer->arena) {
    Buffer** link = &arena->live_;
    while (*link != buffer) link = &(*link)->next;
    *link = buffer->next;
    --arena->live_count_;
    if (buffer->offset + buffer->size <= arena->capacity_) return;
  }
  Heap::release(buffer);
}

bool Arena::release() {
  const bool held = block_ != nullptr;
  Heap::release(block_);
  block_ = nullptr;
  capacity_ = 0;
  return held;
}

void Arena::fit_last_run(Heap& heap) {
  if (peak_ > capacity_) {
    release();
    block_ = static_cast<char*>(Heap::allocate(&heap, peak_));
    if (block_ != nullptr) capacity_ = peak_;
  }
  peak_ = 0;
}

}  // namespace whittle
