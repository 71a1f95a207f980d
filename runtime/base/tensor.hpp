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
  // Takes over one reference to the buffer.
  Tensor(Buffer* buffer, DType type, const Shape& shape) : Tensor(type, shape, buffer->data()) {
    buffer_ = buffer;
  }
  Tensor(const Tensor& other);
  Tensor& operator=(const Tensor& other);
  ~Tensor();

  // Uninitialized.
  Status allocate(Memory memory, DType type, const Shape& shape);
  // Allocates a sequence of `count` absent items, for the caller to assign.
  Status allocate_sequence(Memory memory, DType type, int64_t count);
  // Replaces the data with a copy on the heap, unless it is already there and has no other owner.
  Status make_private(Heap* heap);
  // After make_private(), stops counting the data against the session's heap, so that it may outlive the
  // session.
  void disown() const;
  void reset();
  // A key-value cache that a run gave out may hold its elements elsewhere. This brings them to data(), and
  // has to come before any use of them. Call::in() does so for kernels.
  const Tensor& settle() const;
  // Gives each element of a sub-byte type a byte of its own. The data starts as the bytes of the file.
  void unpack();

  // Null for a view.
  Buffer* buffer() const { return buffer_; }
  // Whether the data is in a buffer that no other tensor refers to.
  bool is_sole_owner() const;
  // Whether this tensor, or an item of this sequence, shares a byte with `other`.
  [[gnu::pure]] bool overlaps(const Tensor& other) const;

  bool present() const { return type_ != DType::undefined; }
  bool is_sequence() const { return sequence_; }
  DType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  int rank() const { return shape_.rank(); }
  int64_t dim(int axis) const { return shape_[axis]; }
  // The number of elements, or of items in a sequence. 0 if the tensor is absent.
  [[gnu::pure]] int64_t count() const;
  [[gnu::pure]] size_t bytes() const;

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
  // The elements of an i64 tensor; empty if the tensor is absent.
  Ints ints() const { return {data<int64_t>(), static_cast<size_t>(count())}; }
  // An element of an i32 or i64 tensor.
  int64_t index(int64_t at) const { return type_ == DType::i32 ? data<int32_t>()[at] : data<int64_t>()[at]; }

  // Fails unless the count stays the same.
  Status reshape(const Shape& shape);
  // Keeps the first `length` entries of the first axis, or items of a sequence. The others stay allocated.
  void shorten(int64_t length) { shape_[0] = length; }
  // Appends to a sequence in place, using an absent item that shorten() left past its end. Returns false if
  // there is none. Copies of the sequence do not see the new item but share its memory, so a sequence with
  // spare items must stay within one run.
  bool try_append(const Tensor& item);
  // Reads the same bytes as another type of the same size.
  void reinterpret(DType type) { type_ = type; }

 private:
  // Takes over one reference to the buffer, and lets go of the present one.
  void adopt(Buffer* buffer, DType type, const Shape& shape);

  DType type_ = DType::undefined;
  bool sequence_ = false;
  void* data_ = nullptr;
  Buffer* buffer_ = nullptr;
  Shape shape_;
};

// Makes a buffer of `count` absent tensors.
Status allocate_tensors(Memory memory, uint64_t count, Buffer*& buffer);
// Gives up one reference to a buffer, which may be null. The last one frees it, with the tensors in it.
void let_go(Buffer* buffer);

}  // namespace whittle
