#include "ops/framework/loop_strings.hpp"

namespace whittle {

// Copies the strings that lie in the old blocks to wherever the run makes its strings now.
struct LoopStrings::Mover {
  // This size marks a string that has moved. Its `data` then points to the new String.
  static constexpr size_t kMoved = SIZE_MAX;

  Run& run;
  Block* last;
  size_t visited = 0;

  bool owns(const String* text) const {
    for (const Block* block = last; block != nullptr; block = block->previous) {
      if (reinterpret_cast<uintptr_t>(text) - reinterpret_cast<uintptr_t>(block + 1) < block->size)
        return true;
    }
    return false;
  }

  Status move(StringRef& element) const {
    if (!owns(element.text)) return {};
    auto& old = const_cast<String&>(*element.text);
    if (old.size != kMoved) {
      char* chars = nullptr;
      TRY(run.make_string(old.size, element, chars));
      copy_bytes(chars, old.data, old.size);
      old = {reinterpret_cast<const char*>(element.text), kMoved};
    }
    element.text = reinterpret_cast<const String*>(old.data);
    return {};
  }

  Status move(Tensor& value) {
    ++visited;
    if (value.type() != DType::string) return {};
    if (value.is_sequence()) {
      for (Tensor& item : value.items()) TRY(move(item));
      return {};
    }
    visited += value.count();
    for (StringRef& element : Span(value.data<StringRef>(), value.count())) TRY(move(element));
    return {};
  }
};

void LoopStrings::release(Block* last) {
  while (Block* block = last) {
    last = block->previous;
    Heap::release(block);
  }
}

void* LoopStrings::try_allocate(size_t size) {
  move_ = move;
  size = round_up(size, alignof(String));
  if (size > room_) {
    const size_t room = max(size, last_ != nullptr ? 2 * last_->size : kLeastBytes);
    void* memory = Heap::allocate(run_.memory.heap, sizeof(Block) + room);
    if (memory == nullptr) return nullptr;
    last_ = new (memory) Block{last_, room};
    room_ = room;
  }
  used_ += size;
  room_ -= size;
  return reinterpret_cast<char*>(last_ + 1) + room_;
}

Status LoopStrings::move(LoopStrings& self, Survivors survivors) {
  Mover mover{self.run_, self.last_};
  self.last_ = nullptr;
  self.room_ = self.used_ = 0;
  Status status;
  for (size_t index = 0; status.ok() && survivors(index) != nullptr; ++index)
    status = mover.move(*survivors(index));
  release(mover.last);
  // The next move waits until there is as much new text as this move had to look at, which keeps the total
  // cost linear.
  self.limit_ = kLeastBytes + 2 * self.used_ + mover.visited * sizeof(StringRef);
  return status;
}

}  // namespace whittle
