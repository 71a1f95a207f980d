#pragma once

#include "base/tensor.hpp"

namespace whittle {

// An array of tensors that is released at the end of a scope. It takes one pointer where a sequence would
// take a whole Tensor, which matters because each level of nested graphs keeps several on the stack.
class TensorArray {
 public:
  TensorArray() = default;
  TensorArray(const TensorArray&) = delete;
  TensorArray& operator=(const TensorArray&) = delete;
  ~TensorArray() { let_go(buffer_); }

  // Call this only once. The tensors start absent.
  Status allocate(Memory memory, uint64_t count) { return allocate_tensors(memory, count, buffer_); }
  Span<Tensor> items() const { return {static_cast<Tensor*>(buffer_->data()), buffer_->item_count}; }

 private:
  Buffer* buffer_ = nullptr;
};

}  // namespace whittle
