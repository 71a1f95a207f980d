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

// What does not fit is never counted, not even for a moment, since that would fail other threads' requests.
bool Heap::try_count(size_t size) {
  if (allowance != nullptr && (*allowance -= static_cast<int64_t>(size)) < 0) return false;
  size_t used = __atomic_load_n(&used_, __ATOMIC_RELAXED);
  do {
    if (limited() && used + size > limit_) return false;
  } while (
      !__atomic_compare_exchange_n(&used_, &used, used + size, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
  return true;
}

void* Heap::allocate(Heap* heap, size_t size) {
  size += sizeof(Block);
  if (heap != nullptr && !heap->try_count(size)) return nullptr;
  Block block{heap, size, nullptr, nullptr};
  // Huge pages take fewer faults to fill and fewer TLB entries to stream.
  const bool huge = size >= kHugePage;
  void* memory = nullptr;
  if (posix_memalign(&memory, huge ? kHugePage : kCacheLine, size) != 0) {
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
  switch (_setjmp(way_out)) {
    case 0: status = load(); break;
    case kTooCostly:
      status = invalid("the graph is too large for a file of this size, once it is expanded");
      break;
    default:
      status = fail(
          Code::out_of_memory,
          limited() ? "the graph does not fit within memory_limit=%zu" : "the graph does not fit in memory",
          limit_);
  }
  allowance = nullptr;
  way_out_ = nullptr;
  return status;
}

void Heap::abandon_load(Cause cause) { _longjmp(*way_out_, cause); }

}  // namespace whittle
