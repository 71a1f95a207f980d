#pragma once

#include "base/tensor.hpp"

namespace whittle {

// Tensors for the length of a scope. It is one pointer, where a sequence would be a whole Tensor: each level
// of nested graphs keeps several of these on the stack.
class TensorArray {
 public:
  TensorArray() = default;
  TensorArray(const TensorArray&) = delete;
  TensorArray& operator=(const TensorArray&) = delete;
  ~TensorArray();

  // Once. They start absent.
  Status allocate(Memory memory, size_t count);
  Span<Tensor> items() const { return {static_cast<Tensor*>(buffer_->data()), buffer_->item_count}; }

 private:
  Buffer* buffer_ = nullptr;
};

}  // namespace whittle
