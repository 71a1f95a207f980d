#include "base/heap.hpp"

#include <sys/mman.h>

#include <cstdlib>
#include <new>

namespace whittle {

struct alignas(kCacheLine) Heap::Block {
  Heap* heap;
  size_t size;
  // What points to this block, if it is in the heap's list.
  Block** link;
  Block* next;
};

Heap::~Heap() {
  while (loaded_ != nullptr) release(loaded_ + 1);  // NOLINT(clang-analyzer-unix.Malloc): it unlinks itself
}

void* Heap::allocate(Heap* heap, size_t size) {
  if (heap != nullptr && heap->allowance != nullptr && (*heap->allowance -= static_cast<int64_t>(size)) < 0)
    return nullptr;
  size += sizeof(Block);
  Block block{heap, size, nullptr, nullptr};
  const bool allowed = heap == nullptr ||
                       __atomic_add_fetch(&heap->used_, size, __ATOMIC_RELAXED) <= heap->limit_ ||
                       !heap->limited();
  // Huge pages take fewer faults to fill and fewer TLB entries to stream.
  const bool huge = size >= kHugePage;
  void* memory = nullptr;
  if (!allowed || posix_memalign(&memory, huge ? kHugePage : kCacheLine, size) != 0) {
    disown(&block + 1);
    return nullptr;
  }
  if (huge) madvise(memory, size / kHugePage * kHugePage, MADV_HUGEPAGE);
  auto* header = new (memory) Block(block);
  if (heap != nullptr && heap->way_out_ != nullptr) {
    header->link = &heap->loaded_;
    header->next = heap->loaded_;
    if (header->next != nullptr) header->next->link = &header->next;
    heap->loaded_ = header;
  }
  return header + 1;
}

void Heap::disown(void* memory) {
  Block& block = static_cast<Block*>(memory)[-1];
  if (block.heap != nullptr) __atomic_sub_fetch(&block.heap->used_, block.size, __ATOMIC_RELAXED);
  block.heap = nullptr;
}

void Heap::release(void* memory) {
  if (memory == nullptr) return;
  disown(memory);
  Block* block = static_cast<Block*>(memory) - 1;
  if (block->link != nullptr) *block->link = block->next;
  if (block->next != nullptr) block->next->link = block->link;
  std::free(block);
}

Status Heap::refuse(const Heap* heap, size_t size) {
  const size_t limit = heap != nullptr ? heap->limit_ : 0;
  return fail(Code::out_of_memory,
              limit != 0 ? "cannot allocate %zu bytes within memory_limit=%zu" : "cannot allocate %zu bytes",
              size, limit);
}

Status Heap::guard_load(FunctionRef<Status()> load) {
  std::jmp_buf way_out;
  way_out_ = &way_out;
  Status status;
  if (_setjmp(way_out) == 0) {
    status = load();
  } else {
    status = fail(
        Code::out_of_memory,
        limited() ? "the graph does not fit within memory_limit=%zu" : "the graph does not fit in memory",
        limit_);
  }
  way_out_ = nullptr;
  return status;
}

void Heap::abandon_load() { _longjmp(*way_out_, 1); }

}  // namespace whittle
