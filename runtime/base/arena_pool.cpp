#include "base/arena_pool.hpp"

namespace whittle {

Arena* ArenaPool::take(Heap& heap) {
  if (__atomic_load_n(&closed_, __ATOMIC_RELAXED)) return nullptr;
  for (Slot& slot : slots_) {
    if (!slot.try_take()) continue;
    slot.used = true;
    slot.begin_run(heap);
    return &slot;
  }
  return nullptr;
}

void ArenaPool::give_back(Arena* arena, bool succeeded) {
  arena->end_run(succeeded);
  static_cast<Slot*>(arena)->put_back();
}

bool ArenaPool::release_idle(bool only_unused) {
  bool released = false;
  for (Slot& slot : slots_) {
    if (!slot.try_take()) continue;
    if (!only_unused || !slot.used) released |= slot.release();
    slot.used = false;
    slot.put_back();
  }
  return released;
}

}  // namespace whittle
