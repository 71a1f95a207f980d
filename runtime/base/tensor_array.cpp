#include "base/tensor_array.hpp"

#include <new>

namespace whittle {

TensorArray::~TensorArray() {
  if (buffer_ == nullptr) return;
  for (Tensor& item : items()) item.~Tensor();
  free_buffer(buffer_);
}

Status TensorArray::allocate(Memory memory, size_t count) {
  buffer_ = allocate_buffer(memory, count * sizeof(Tensor));
  if (buffer_ == nullptr) return Heap::refuse(memory.heap, count * sizeof(Tensor));
  buffer_->item_count = count;
  for (Tensor& item : items()) new (&item) Tensor;
  return {};
}

}  // namespace whittle
