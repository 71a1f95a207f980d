// A session's arenas: one for each run that is under way.
#pragma once

#include "base/arena.hpp"

namespace whittle {

class ArenaPool {
 public:
  // Returns the first idle arena, ready for a run. Null if there is none, and the run then uses the heap.
  Arena* take(Heap& heap);
  static void give_back(Arena* arena, bool succeeded);
  // Frees the blocks of idle arenas: all of them, or only those that no run has taken since the last call.
  // Returns false if there was none.
  bool release_idle(bool only_unused);
  // From now on, take() returns null.
  void close() { __atomic_store_n(&closed_, true, __ATOMIC_RELAXED); }

 private:
  static constexpr int kMostArenas = 64;

  // The alignment keeps concurrent runs from writing to one cache line.
  struct alignas(kCacheLine) Slot : Arena {
    bool taken = false;
    bool used = false;

    bool try_take() {
      return !__atomic_load_n(&taken, __ATOMIC_RELAXED) &&
             !__atomic_exchange_n(&taken, true, __ATOMIC_ACQUIRE);
    }
    void put_back() { __atomic_store_n(&taken, false, __ATOMIC_RELEASE); }
  };

  bool closed_ = false;
  Slot slots_[kMostArenas];
};

}  // namespace whittle
