#include "base/region.hpp"

namespace whittle {
namespace {

constexpr size_t kAlignment = alignof(std::max_align_t);
constexpr size_t kChunkSize = kSeparateAllocations ? 0 : size_t{32} << 10;

}  // namespace

void Region::clear() {
  room_ = 0;
  while (chunks_ != nullptr) {
    void* previous = *static_cast<void**>(chunks_);
    Heap::release(chunks_);
    chunks_ = previous;
  }
}

void* Region::try_allocate(size_t size) {
  if (!is_addressable(size)) return nullptr;
  size = round_up(max(size, 1), kSeparateAllocations ? 1 : kAlignment);
  if (size > room_) {
    const size_t room = max(size, kChunkSize);
    void* chunk = Heap::allocate(&heap_, kAlignment + room);
    if (chunk == nullptr) return nullptr;
    *static_cast<void**>(chunk) = chunks_;
    chunks_ = chunk;
    next_ = static_cast<char*>(chunk) + kAlignment;
    room_ = room;
  }
  zero_bytes(next_, size);
  next_ += size;
  room_ -= size;
  return next_ - size;
}

void Region::spend(uint64_t size) {
  if (size > allowance) heap_.fail_load(Heap::kTooCostly);
  allowance -= min(size, allowance);
}

Status Region::check() const { return heap_.load_failed() ? out_of_memory() : Status(); }

void* Region::allocate(uint64_t size) {
  const uint64_t rounded = round_up(size, kAlignment);
  spend(rounded);
  if (size > kLargestRecord && heap_.load_failed()) return nullptr;
  if (void* memory = is_addressable(size) ? try_allocate(size) : nullptr) return memory;
  heap_.fail_load(Heap::kNoMemory);
  return size <= kLargestRecord ? heap_.take_from_reserve(rounded) : nullptr;
}

const char* Region::copy_text(const void* text, size_t size) {
  void* copy = allocate(size + 1);
  if (copy == nullptr) return "";
  copy_bytes(copy, text, size);
  return static_cast<const char*>(copy);
}

void* ListBase::append(Region& region, size_t item_size) {
  if (size_ == capacity_) {
    const uint32_t capacity = max(capacity_ * 2, 2);
    if (void* items = region.allocate(uint64_t{capacity} * item_size)) {
      copy_bytes(items, items_, size_ * item_size);
      items_ = items;
      capacity_ = capacity;
    } else {
      --size_;
    }
  }
  return static_cast<char*>(items_) + size_++ * item_size;
}

void* ListBase::append_pointer(Region& region, const void* pointer) {
  return __builtin_memcpy(append(region, sizeof pointer), static_cast<const void*>(&pointer), sizeof pointer);
}

}  // namespace whittle
