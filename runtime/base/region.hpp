// A region is a bump allocator for many small objects that are freed together. No destructors run, which
// keeps the loader's code small.
#pragma once

#include <new>

#include "base/heap.hpp"

namespace whittle {

class Region {
 public:
  explicit Region(Heap& heap) : heap_(heap) {}
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  ~Region() { clear(); }

  // Frees all that was allocated.
  void clear();

  // Zeroed and aligned for any scalar; null if memory ran out.
  void* try_allocate(size_t size);

  // The members below are only for loading. If memory or `allowance` runs out, they mark the load as failed,
  // as heap.hpp explains.

  // Even after such a failure, allocate() succeeds for sizes up to kLargestRecord. Larger requests return
  // null.
  static constexpr size_t kLargestRecord = 2048;
  void* allocate(uint64_t size);
  // Deducts from `allowance`, to account for memory allocated elsewhere, or for work that takes as long as
  // building `size` bytes of the graph.
  void spend(uint64_t size);
  // Returns an error once the load has failed.
  Status check() const;

  template <class T, class... Arguments>
  T* make(Arguments&&... arguments) {
    static_assert(sizeof(T) <= kLargestRecord);
    return new (allocate(sizeof(T))) T{static_cast<Arguments&&>(arguments)...};
  }
  template <class T>
  Status array(uint64_t count, Span<T>& items) {
    T* memory = static_cast<T*>(allocate(count * sizeof(T)));  // NOLINT(bugprone-sizeof-expression)
    if (heap_.load_failed()) return out_of_memory();
    items = {memory, static_cast<size_t>(count)};
    return {};
  }
  // Returns a NUL-terminated copy. Once the load has failed, it may return an empty string instead.
  const char* copy_text(const void* text, size_t size);

  Heap& heap() const { return heap_; }

  // The load's budget: the bytes that allocate() and spend() may still take. It keeps a small file from
  // expanding into a vast graph.
  uint64_t allowance = UINT64_MAX;

 private:
  Heap& heap_;
  void* chunks_ = nullptr;
  char* next_ = nullptr;
  size_t room_ = 0;
};

// The part of List that does not depend on the type.
class ListBase {
 public:
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  void truncate(size_t size) { size_ = size; }
  void* data() const { return items_; }
  // Makes room for one more item, and returns its place.
  void* append(Region& region, size_t item_size);

 protected:
  void* append_pointer(Region& region, const void* pointer);

  void* items_ = nullptr;
  uint32_t size_ = 0;
  uint32_t capacity_ = 0;
};

// A growing array of trivially copyable items in a region. Once the load has failed, a long list may stop
// growing: each push then replaces its last item.
template <class T>
class List : public ListBase {
 public:
  T* begin() const { return static_cast<T*>(items_); }
  T* end() const { return begin() + size_; }
  T& operator[](size_t index) const { return begin()[index]; }
  T& back() const { return end()[-1]; }
  T& push(Region& region, const T& item) {
    if constexpr (std::is_pointer_v<T>) {
      return *static_cast<T*>(append_pointer(region, item));
    } else {
      return *new (&grow(region)) T(item);
    }
  }
  // Adds an item for the caller to overwrite.
  T& grow(Region& region) { return *static_cast<T*>(append(region, sizeof(T))); }
};

}  // namespace whittle
