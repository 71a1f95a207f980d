// Packed weights, side by side in the order that a run reads them.
#pragma once

#include "base/heap.hpp"

namespace whittle {

// The store frees nothing: its memory is released when the heap is destroyed.
class WeightStore {
 public:
  explicit WeightStore(Heap& heap) : heap_(heap) {}

  // Uninitialized and aligned to a cache line; null if memory ran out. Only while loading.
  void* allocate(size_t size);

 private:
  Heap& heap_;
  char* next_ = nullptr;
  size_t room_ = 0;
  size_t total_ = 0;
};

}  // namespace whittle
