#include "base/tensor.hpp"

#include <new>

namespace whittle {

Status allocate_tensors(Memory memory, uint64_t count, Buffer*& buffer) {
  TRY(allocate_items(memory, count, sizeof(Tensor), buffer));
  buffer->item_count = count;
  for (Tensor& item : Span(static_cast<Tensor*>(buffer->data()), count)) new (&item) Tensor;
  return {};
}

void let_go(Buffer* buffer) {
  // A sole owner is spared the atomic subtraction, since no other thread can add a reference.
  if (buffer == nullptr || (__atomic_load_n(&buffer->references, __ATOMIC_ACQUIRE) != 1 &&
                            __atomic_sub_fetch(&buffer->references, 1, __ATOMIC_ACQ_REL) != 0)) {
    return;
  }
  for (const Tensor& item : Span(static_cast<Tensor*>(buffer->data()), buffer->item_count))
    let_go(item.buffer());
  free_buffer(buffer);
}

Tensor::Tensor() { shape_.push(0); }

Tensor::Tensor(DType type, const Shape& shape, const void* data)
    : type_(type), data_(const_cast<void*>(data)), shape_(shape) {}

Tensor::Tensor(const Tensor& other) { *this = other; }

Tensor& Tensor::operator=(const Tensor& other) {
  if (this == &other) return *this;
  // Concurrent runs share the constants, so the count is atomic.
  if (other.buffer_ != nullptr) __atomic_add_fetch(&other.buffer_->references, 1, __ATOMIC_RELAXED);
  // Released last, because `other` may be an item of this sequence.
  Buffer* old = buffer_;
  type_ = other.type_;
  sequence_ = other.sequence_;
  data_ = other.data_;
  buffer_ = other.buffer_;
  shape_ = other.shape_;
  let_go(old);
  return *this;
}

Tensor::~Tensor() { let_go(buffer_); }

void Tensor::reset() {
  Buffer* old = buffer_;
  new (this) Tensor;
  let_go(old);
}

int64_t Tensor::count() const { return shape_.count(0, rank()); }

size_t Tensor::bytes() const { return count() * size_of(type_); }

void Tensor::adopt(Buffer* buffer, DType type, const Shape& shape) {
  Buffer* old = buffer_;
  type_ = type;
  sequence_ = false;
  data_ = buffer->data();
  buffer_ = buffer;
  shape_ = shape;
  let_go(old);
}

Status Tensor::allocate(Memory memory, DType type, const Shape& shape) {
  TRY(shape.check());
  Buffer* buffer = nullptr;
  TRY(allocate_items(memory, shape.count(), size_of(type), buffer));
  adopt(buffer, type, shape);
  return {};
}

Status Tensor::allocate_sequence(Memory memory, DType type, int64_t count) {
  Buffer* buffer = nullptr;
  TRY(allocate_tensors(memory, count, buffer));
  adopt(buffer, type, {count});
  sequence_ = true;
  return {};
}

bool Tensor::try_append(const Tensor& item) {
  if (buffer_ == nullptr || items().size() == buffer_->item_count || items().end()->present()) return false;
  data<Tensor>()[shape_[0]++] = item;
  return true;
}

const Tensor& Tensor::settle() const {
  if (buffer_ != nullptr && buffer_->custodian != nullptr) buffer_->custodian->settle(buffer_);
  return *this;
}

// It goes backwards, so that it can work in place.
void Tensor::unpack() {
  const size_t bits = bits_in_file(type_);
  auto* bytes = data<uint8_t>();
  for (size_t index = bits < 8 ? count() : 0; index-- > 0;)
    bytes[index] = bytes[index * bits / 8] >> (index * bits % 8) & ((1U << bits) - 1);
}

bool Tensor::is_sole_owner() const {
  return buffer_ != nullptr && __atomic_load_n(&buffer_->references, __ATOMIC_ACQUIRE) == 1;
}

bool Tensor::overlaps(const Tensor& other) const {
  if (sequence_) {
    for (const Tensor& item : items()) {
      if (item.overlaps(other)) return true;
    }
    return false;
  }
  const auto mine = reinterpret_cast<uintptr_t>(data_);
  const auto theirs = reinterpret_cast<uintptr_t>(other.data_);
  return max(mine, theirs) < min(mine + bytes(), theirs + other.bytes());
}

Status Tensor::make_private(Heap* heap) {
  if (is_sole_owner() && buffer_->arena == nullptr) return {};
  const Tensor shared = settle();
  TRY(allocate({heap}, shared.type_, shared.shape_));
  copy_bytes(data_, shared.data_, bytes());
  return {};
}

void Tensor::disown() const {
  if (buffer_ != nullptr && buffer_->custodian == nullptr) Heap::disown(buffer_);
}

Status Tensor::reshape(const Shape& shape) {
  TRY(shape.check());
  REQUIRE(shape.count() == count(), "cannot reshape %s to %s", shape_.text().chars, shape.text().chars);
  shape_ = shape;
  return {};
}

}  // namespace whittle
