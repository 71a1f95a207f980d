// What the C API's opaque handles are.
#pragma once

#include <cstdlib>
#include <new>

#include "base/tensor.hpp"
#include "platform/system.hpp"
#include "whittle/whittle.h"

struct whittle_value {
  whittle::Tensor tensor;
  // What the caller sees of a string tensor, a sequence or a map: an array of whittle_string or
  // whittle_value*.
  const void* elements = nullptr;
  // For an output of a run, the memory behind `elements`. The items of an output sequence are freed with the
  // output.
  whittle::Tensor owned;
  // For a map that the caller made, the array behind `elements`.
  const whittle_value* given[2] = {};
};

namespace whittle {

inline whittle_error* to_handle(Status status) { return reinterpret_cast<whittle_error*>(status.error()); }

Status null_argument();

// Makes a value that owns all its data from an output of a run, or null for an empty optional. Until disown()
// is called, the value counts against `heap` and must not outlive it.
Status export_value(Heap* heap, Tensor& tensor, whittle_value*& value);
void disown(const whittle_value* value);

template <class Object>
Status create(Object*& object) {
  void* memory = alignof(Object) > alignof(std::max_align_t)
                     ? platform::allocate_aligned(sizeof(Object), alignof(Object))
                     : std::malloc(sizeof(Object));
  object = memory != nullptr ? new (memory) Object() : nullptr;
  return memory != nullptr ? Status() : out_of_memory();
}

// Takes null too.
template <class Object>
void destroy(Object* object) {
  if (object != nullptr) object->~Object();
  if constexpr (alignof(Object) > alignof(std::max_align_t)) return platform::release_aligned(object);
  std::free(object);
}

}  // namespace whittle
