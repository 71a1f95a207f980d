#include "base/heap.hpp"

#include <cinttypes>
#include <cstdlib>
#include <new>

#include "platform/system.hpp"

namespace whittle {

// The most that is allocated between two checks for failure is about 20 KB, when an optimizer operator is
// expanded.
constexpr size_t kReserveSize = size_t{96} << 10;

struct alignas(kCacheLine) Heap::Block {
  Heap* heap;
  size_t size;
  // What points to this block, if it is in the heap's list.
  Block** link;
  Block* next;
};

Heap::~Heap() {
  while (loaded_ != nullptr) release(loaded_ + 1);  // NOLINT(clang-analyzer-unix.Malloc): it unlinks itself
  std::free(reserve_);
}

// A request that does not fit is never added to `used_`, even briefly, since that could make other threads'
// requests fail.
bool Heap::try_count(size_t size) {
  if (allowance != nullptr && (*allowance -= static_cast<int64_t>(size)) < 0) return false;
  size_t used = __atomic_load_n(&used_, __ATOMIC_RELAXED);
  do {
    if (limited() && uint64_t{used} + size > limit_) return false;
  } while (
      !__atomic_compare_exchange_n(&used_, &used, used + size, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
  return true;
}

void* Heap::allocate(Heap* heap, uint64_t wanted) {
  if (!is_addressable(wanted)) return nullptr;
  const size_t size = wanted + sizeof(Block);
  if (heap != nullptr && !heap->try_count(size)) return nullptr;
  Block block{heap, size, nullptr, nullptr};
  void* memory = platform::allocate_aligned(size, kCacheLine);
  if (memory == nullptr) {
    disown(&block + 1);
    return nullptr;
  }
  auto* header = new (memory) Block(block);
  if (heap != nullptr && heap->loading_) {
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
  platform::release_aligned(block);
}

Status Heap::refuse(const Heap* heap, uint64_t size) {
  const size_t limit = heap != nullptr ? heap->limit_ : 0;
  return fail(Code::out_of_memory,
              limit != 0 ? "cannot allocate %" PRIu64 " bytes within memory_limit=%zu"
              : kIs32Bit ? "cannot allocate %" PRIu64 " bytes on a 32-bit system"
                         : "cannot allocate %" PRIu64 " bytes",
              size, limit);
}

Status Heap::guard_load(FunctionRef<Status()> load) {
  reserve_ = static_cast<char*>(std::malloc(kReserveSize));
  if (reserve_ == nullptr) return out_of_memory();
  loading_ = true;
  const Status status = load();
  loading_ = false;
  // A reserve that was used is kept, because its records are still read when the model is destroyed.
  if (reserve_used_ == 0) {
    std::free(reserve_);
    reserve_ = nullptr;
  }
  if (failure_ == kNone) return status;
  status.discard();
  if (failure_ == kTooCostly)
    return invalid("the graph is too large for a file of this size, once it is expanded");
  return fail(
      Code::out_of_memory,
      limited() ? "the graph does not fit within memory_limit=%zu" : "the graph does not fit in memory",
      limit_);
}

void* Heap::take_from_reserve(size_t size) {
  // Only a loop that makes records and never checks could get here, and that is a fault in Whittle.
  if (size > kReserveSize - reserve_used_) __builtin_trap();
  void* memory = reserve_ + reserve_used_;
  reserve_used_ += size;
  zero_bytes(memory, size);
  return memory;
}

}  // namespace whittle
