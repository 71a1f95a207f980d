// Tables that operators build from their attributes, to look up strings and numbers.
#pragma once

#include "ops/framework/setup.hpp"

namespace whittle {

// A tensor attribute, or a list of integers, floats or strings as a tensor. Null if there is none.
const Tensor* attribute_elements(const Setup& op, const char* name);

// Elements at equal distances in a tensor of strings, integers, f32 or f64.
struct Key {
  const Tensor* tensor = nullptr;
  int64_t start = 0;
  int64_t length = 1;
  int64_t step = 1;

  // About the number of steps that a search for it takes.
  int64_t cost() const;
};

// Maps keys to positions. Keys are equal if their values are, and NaN equals NaN.
class KeyTable {
 public:
  static constexpr int64_t kMissing = -1;

  // Call it once, before anything else.
  Status reserve(Region& region, size_t most_keys);

  // Replaces any equal key. The key's tensor must outlive the table.
  void put(const Key& key, int64_t position) { slot_of(key) = {key, position}; }
  int64_t find(const Key& key) const;

 private:
  struct Slot {
    Key key;
    int64_t position;
  };

  Slot& slot_of(const Key& key) const;

  Span<Slot> slots_;
};

}  // namespace whittle
