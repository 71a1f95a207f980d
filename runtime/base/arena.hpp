// The arena is the block of memory that holds a run's tensors.
//
// Shapes may change from run to run, so offsets are planned as tensors come and go: each tensor takes the
// first gap that fits. A tensor that lands past the end of the block spills to the heap, and the block grows
// to the highest offset before the next run. Later runs with the same shapes then fit in the block. After
// several runs in a row that need much less, it shrinks again.
#pragma once

#include "base/heap.hpp"

namespace whittle {

class Arena;
struct Buffer;

// Looks after a buffer that comes from neither an arena nor a heap, and whose data may not be written yet.
struct Custodian {
  // Writes the data, if that is still to be done.
  void (*settle)(Buffer* buffer);
  void (*release)(Buffer* buffer);
};

// The header of reference-counted memory; the data follows it.
struct alignas(64) Buffer {
  size_t references;
  // The number of Tensors in the data, if this is a sequence. They are released with the buffer.
  size_t item_count;
  // Null for memory from the heap.
  Arena* arena;
  size_t offset;
  size_t size;
  // The arena's next live buffer by offset, and the next scratch buffer of a call.
  Buffer* next;
  Buffer* next_scratch;
  // Null except for a key-value cache.
  const Custodian* custodian;

  void* data() { return this + 1; }
};

// Where a buffer comes from: the arena if there is one, or else the heap. If both are null, the buffer
// belongs to no session.
struct Memory {
  Heap* heap = nullptr;
  Arena* arena = nullptr;

  // The same heap without the arena, for buffers that must outlive the run.
  Memory lasting() const { return {heap}; }
};

// Null if memory ran out.
Buffer* allocate_buffer(Memory memory, size_t size);
// The same for `count` items, with an error if they do not fit. A negative count wraps around, and never
// fits.
Status allocate_items(Memory memory, uint64_t count, size_t item_size, Buffer*& buffer);
void free_buffer(Buffer* buffer);

// Only one thread may use an arena at a time.
class Arena {
 public:
  Arena() = default;
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena() { release(); }

  // Call these three between runs, when no buffer is live.

  // Gives the block the size that earlier runs asked for.
  void begin_run(Heap& heap);
  // Gives back what the next run is unlikely to need. A run that failed says nothing about that.
  void end_run(bool succeeded);
  // Frees the block. Returns false if there was none.
  bool release();

 private:
  friend Buffer* allocate_buffer(Memory memory, size_t size);
  friend void free_buffer(Buffer* buffer);

  void* spill(Heap* heap, size_t size);
  void release_idle();

  char* block_ = nullptr;
  size_t capacity_ = 0;
  // The size that the next run's block should have.
  size_t wanted_ = 0;
  size_t peak_ = 0;
  // The latest runs that each used less than half of the block, and the most that one of them used.
  int small_runs_ = 0;
  size_t small_peak_ = 0;
  // Large spilled buffers that are free again.
  Buffer* idle_ = nullptr;
  Buffer* live_ = nullptr;
  size_t live_count_ = 0;
};

}  // namespace whittle
