// A value at run time: a dense row-major tensor, a sequence of tensors, or nothing (an empty optional or a
// skipped input). Copies share their data, which is never written once it is shared.
#pragma once

#include "base/arena.hpp"
#include "base/dtype.hpp"
#include "base/shape.hpp"

namespace whittle {

class Tensor {
 public:
  Tensor();
  // A view of memory that the caller keeps alive.
  Tensor(DType type, const Shape& shape, const void* data);
  Tensor(const Tensor& other);
  Tensor& operator=(const Tensor& other);
  ~Tensor();

  // Uninitialized.
  Status allocate(Memory memory, DType type, const Shape& shape);
  // Of `count` absent items, to be assigned.
  Status allocate_sequence(Memory memory, DType type, int64_t count);
  // Replaces the data with a copy on the heap, unless it is already there and has no other owner.
  Status make_private(Heap* heap);
  // Lets private data outlive the session.
  void disown() const;
  void reset();

  bool present() const { return type_ != DType::undefined; }
  bool is_sequence() const { return sequence_; }
  DType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  int rank() const { return shape_.rank(); }
  int64_t dim(int axis) const { return shape_[axis]; }
  // Elements, or the items of a sequence. 0 if absent.
  int64_t count() const { return shape_.count(); }
  size_t bytes() const { return count() * size_of(type_); }

  template <class T = char>
  const T* data() const {
    return static_cast<const T*>(data_);
  }
  template <class T = char>
  T* data() {
    return static_cast<T*>(data_);
  }
  Span<const Tensor> items() const { return {data<Tensor>(), static_cast<size_t>(count())}; }
  Span<Tensor> items() { return {data<Tensor>(), static_cast<size_t>(count())}; }
  // Of an i64 tensor; empty if absent.
  Ints ints() const { return {data<int64_t>(), static_cast<size_t>(count())}; }
  // An element of an i32 or i64 tensor.
  int64_t index(int64_t at) const { return type_ == DType::i32 ? data<int32_t>()[at] : data<int64_t>()[at]; }

  // Fails unless the count stays the same.
  Status reshape(const Shape& shape);
  // Keeps the first `length` entries of the first axis, or items of a sequence. The others stay allocated.
  void shorten(int64_t length) { shape_[0] = length; }
  // Grows a sequence into an absent item that shorten() left behind it; false if there is none. Its copies do
  // not see the item, but share the memory, so a sequence with such room must stay within one run.
  bool try_append(const Tensor& item);
  // Reads the same bytes as another type of the same size.
  void reinterpret(DType type) { type_ = type; }

 private:
  DType type_ = DType::undefined;
  bool sequence_ = false;
  void* data_ = nullptr;
  Buffer* buffer_ = nullptr;
  Shape shape_;
};

}  // namespace whittle
