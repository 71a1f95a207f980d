// The text of the strings that a loop's body makes.
//
// Elements point to their text without owning it, so a run frees its strings only when it ends. A loop would
// then hold the strings of every turn. While a LoopStrings exists, new strings are allocated from it instead.
// Between turns it copies the strings that the loop still holds to fresh memory, and frees the rest.
#pragma once

#include "ops/framework/call.hpp"

namespace whittle {

class LoopStrings {
 public:
  // Returns each tensor that outlives a turn, and null after the last. Their elements are updated in place to
  // point to the moved text.
  using Survivors = FunctionRef<Tensor*(size_t index)>;

  explicit LoopStrings(Run& run) : run_(run), outer_(run.loop_strings) { run.loop_strings = this; }
  LoopStrings(const LoopStrings&) = delete;
  LoopStrings& operator=(const LoopStrings&) = delete;
  ~LoopStrings() {
    run_.loop_strings = outer_;
    release(last_);
  }

  // Null if memory ran out.
  void* try_allocate(size_t size);

  // Call this after each turn.
  Status tidy(Survivors survivors) { return used_ > limit_ ? move_(*this, survivors) : Status(); }
  // Call this after the last turn. It hands the survivors' strings to the enclosing loop or the run.
  Status finish(Survivors survivors) {
    run_.loop_strings = outer_;
    return used_ > 0 ? move_(*this, survivors) : Status();
  }

 private:
  static constexpr size_t kLeastBytes = size_t{16} << 10;

  // A block's bytes follow this header. Each block is at least twice as large as the one before, so there are
  // few to search.
  struct Block {
    Block* previous;
    size_t size;
  };
  struct Mover;

  static void release(Block* last);
  static Status move(LoopStrings& self, Survivors survivors);

  Run& run_;
  LoopStrings* outer_;
  Block* last_ = nullptr;
  // What is left of the last block.
  size_t room_ = 0;
  size_t used_ = 0;
  size_t limit_ = kLeastBytes;
  // Set by the first allocation, so that a package which makes no strings does not link move().
  Status (*move_)(LoopStrings& self, Survivors survivors) = nullptr;
};

}  // namespace whittle
