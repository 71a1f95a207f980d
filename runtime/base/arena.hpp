// Where a run's tensors live.
//
// Shapes may change from run to run, so offsets are planned as tensors come and go: each takes the first gap
// that fits. One that lands past the end of the block spills to the heap, and the block grows to the highest
// offset before the next run. From the second run at a size on, no tensor is allocated.
#pragma once

#include "base/heap.hpp"

namespace whittle {

class Arena;

// The header of reference-counted memory; the data follows it.
struct alignas(64) Buffer {
  size_t references;
  // Of a sequence: its items are released with it.
  size_t item_count;
  // Null for memory from the heap.
  Arena* arena;
  size_t offset;
  size_t size;
  // The arena's next live buffer by offset, and the next scratch buffer of a call.
  Buffer* next;
  Buffer* next_scratch;

  void* data() { return this + 1; }
};

// Where a buffer comes from: the arena if there is one, or else the heap. With neither, it belongs to no
// session.
struct Memory {
  Heap* heap = nullptr;
  Arena* arena = nullptr;

  // For what must outlive the run.
  Memory lasting() const { return {heap}; }
};

// Null if memory ran out.
Buffer* allocate_buffer(Memory memory, size_t size);
void free_buffer(Buffer* buffer);

// For one thread at a time.
class Arena {
 public:
  Arena() = default;
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena() { release(); }

  // Call these between runs, when no buffer is live.
  void fit_last_run(Heap& heap);
  // A run that failed says nothing about what the next will need.
  void forget_last_run() { peak_ = 0; }
  // False if it held no memory.
  bool release();

 private:
  friend Buffer* allocate_buffer(Memory memory, size_t size);
  friend void free_buffer(Buffer* buffer);

  char* block_ = nullptr;
  size_t capacity_ = 0;
  size_t peak_ = 0;
  Buffer* live_ = nullptr;
  size_t live_count_ = 0;
};

}  // namespace whittle
