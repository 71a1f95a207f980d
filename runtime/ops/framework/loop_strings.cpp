#include "ops/framework/loop_strings.hpp"

namespace whittle {
namespace {

// Doubling this often passes the largest tensor.
constexpr int64_t kMostBlocks = 40;
// The size of a string that has moved. Its `data` then points to the new String.
constexpr size_t kMoved = SIZE_MAX;

// Copies the strings that lie in `blocks` to wherever the run makes its strings now.
struct Mover {
  Run& run;
  Span<const Tensor> blocks;
  size_t visited = 0;

  bool owns(const String* text) const {
    for (const Tensor& block : blocks) {
      if (reinterpret_cast<uintptr_t>(text) - reinterpret_cast<uintptr_t>(block.data()) < block.bytes())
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

}  // namespace

void* LoopStrings::try_allocate(size_t size) {
  move_ = move;
  size = round_up(size, alignof(String));
  if (size > room_) {
    const size_t room =
        max(size, block_count_ > 0 ? 2 * blocks_.items()[block_count_ - 1].bytes() : kLeastBytes);
    const Memory heap = run_.memory.lasting();
    Status status = blocks_.present() ? Status() : blocks_.allocate_sequence(heap, DType::u8, kMostBlocks);
    if (status.ok())
      status = blocks_.items()[block_count_].allocate(heap, DType::u8, {static_cast<int64_t>(room)});
    if (!status.ok()) {
      status.discard();
      return nullptr;
    }
    ++block_count_;
    room_ = room;
  }
  used_ += size;
  room_ -= size;
  return blocks_.items()[block_count_ - 1].data() + room_;
}

Status LoopStrings::move(LoopStrings& self, Survivors survivors) {
  const Tensor old = self.blocks_;
  Mover mover{self.run_, {old.data<Tensor>(), self.block_count_}};
  self.blocks_.reset();
  self.block_count_ = self.room_ = self.used_ = 0;
  for (size_t index = 0; Tensor* value = survivors(index); ++index) TRY(mover.move(*value));
  // The next move waits for as much new text as this one had to look at, so their total cost is linear.
  self.limit_ = kLeastBytes + 2 * self.used_ + mover.visited * sizeof(StringRef);
  return {};
}

}  // namespace whittle
