#include "base/arena.hpp"

#include <cstdlib>
#include <new>

#include "base/pages.hpp"

namespace whittle {
namespace {

// Finding a gap is linear in the live buffers, so long sequences go to the heap.
constexpr size_t kMostLive = kSeparateAllocations ? 0 : 256;

}  // namespace

Buffer* allocate_buffer(Arena* arena, size_t size) {
  size = sizeof(Buffer) + round_up(size, sizeof(Buffer));
  if (arena != nullptr && arena->live_count_ == kMostLive) arena = nullptr;

  size_t offset = 0;
  Buffer** link = nullptr;
  if (arena != nullptr) {
    for (link = &arena->live_; *link != nullptr && (*link)->offset - offset < size; link = &(*link)->next) {
      offset = (*link)->offset + (*link)->size;
    }
  }
  const bool fits = arena != nullptr && offset + size <= arena->capacity_;
  void* memory = fits ? arena->block_ + offset : allocate_aligned(size);
  if (memory == nullptr) return nullptr;

  auto* buffer = new (memory) Buffer{1, 0, arena, offset, size, nullptr, nullptr};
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
  std::free(buffer);
}

Arena::~Arena() { std::free(block_); }

void Arena::fit_last_run() {
  if (peak_ > capacity_) {
    std::free(block_);
    block_ = static_cast<char*>(allocate_aligned(peak_));
    capacity_ = block_ != nullptr ? peak_ : 0;
  }
  peak_ = 0;
}

}  // namespace whittle
