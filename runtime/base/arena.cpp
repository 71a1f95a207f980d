#include "base/arena.hpp"

#include <new>

#include "base/shape.hpp"

namespace whittle {
namespace {

// Finding a gap takes time linear in the number of live buffers, so any beyond this limit, such as the items
// of a long sequence, go to the heap.
constexpr size_t kMostLive = kSeparateAllocations ? 0 : 256;
// The C library takes blocks of this size from the system, so each new one costs a fault for every page.
constexpr size_t kLargeBuffer = size_t{128} << 10;
// Inputs of mixed sizes should not make the block shrink and grow all the time.
constexpr int kRunsBeforeShrinking = 8;

}  // namespace

void Arena::release_idle() {
  while (Buffer* buffer = idle_) {
    idle_ = buffer->next;
    Heap::release(buffer);
  }
}

// A first run spills every tensor, and most have the size of one that has just died. Idle buffers are given
// up before a new one is taken, so they never raise the peak.
void* Arena::spill(Heap* heap, size_t size) {
  for (Buffer** link = &idle_; *link != nullptr; link = &(*link)->next) {
    if (Buffer* buffer = *link; buffer->size == size) {
      *link = buffer->next;
      return buffer;
    }
  }
  if (size >= kLargeBuffer) release_idle();
  return Heap::allocate(heap, size);
}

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
  if (!is_addressable(uint64_t{offset} + size)) arena = nullptr;
  void* place = arena == nullptr                    ? Heap::allocate(memory.heap, size)
                : offset + size <= arena->capacity_ ? arena->block_ + offset
                                                    : arena->spill(memory.heap, size);
  if (place == nullptr) return nullptr;

  auto* buffer = new (place) Buffer{1, 0, arena, offset, size, nullptr, nullptr, nullptr};
  if (arena != nullptr) {
    buffer->next = *link;
    *link = buffer;
    ++arena->live_count_;
    arena->peak_ = max(arena->peak_, offset + size);
  }
  return buffer;
}

Status allocate_items(Memory memory, uint64_t count, size_t item_size, Buffer*& buffer) {
  buffer = count <= kMaxElements && is_addressable(count * item_size)
               ? allocate_buffer(memory, count * item_size)
               : nullptr;
  return buffer != nullptr ? Status() : Heap::refuse(memory.heap, count * item_size);
}

void free_buffer(Buffer* buffer) {
  if (buffer->custodian != nullptr) return buffer->custodian->release(buffer);
  if (Arena* arena = buffer->arena) {
    Buffer** link = &arena->live_;
    while (*link != buffer) link = &(*link)->next;
    *link = buffer->next;
    --arena->live_count_;
    if (buffer->offset + buffer->size <= arena->capacity_) return;
    if (buffer->size >= kLargeBuffer) {
      buffer->next = arena->idle_;
      arena->idle_ = buffer;
      return;
    }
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

void Arena::begin_run(Heap& heap) {
  if (wanted_ > capacity_) {
    release();
    block_ = static_cast<char*>(Heap::allocate(&heap, wanted_));
    if (block_ != nullptr) capacity_ = wanted_;
  }
  wanted_ = peak_ = 0;
}

void Arena::end_run(bool succeeded) {
  release_idle();
  if (!succeeded) return;
  wanted_ = peak_;
  if (peak_ < capacity_ / 2) {
    small_peak_ = max(small_peak_, peak_);
    if (++small_runs_ < kRunsBeforeShrinking) return;
    wanted_ = small_peak_;
    release();
  }
  small_runs_ = 0;
  small_peak_ = 0;
}

}  // namespace whittle
