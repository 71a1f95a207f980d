#include "base/tensor.hpp"

#include <new>

namespace whittle {

bool operator==(String a, String b) {
  return a.size == b.size && (a.size == 0 || __builtin_memcmp(a.data, b.data, a.size) == 0);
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
  if (old != nullptr && __atomic_sub_fetch(&old->references, 1, __ATOMIC_ACQ_REL) == 0) {
    for (Tensor& item : Span(static_cast<Tensor*>(old->data()), old->item_count)) item.reset();
    free_buffer(old);
  }
  return *this;
}

Tensor::~Tensor() {
  if (buffer_ != nullptr) reset();
}

void Tensor::reset() { *this = Tensor(); }

Status Tensor::allocate(Memory memory, DType type, const Shape& shape) {
  TRY(shape.check());
  const size_t size = shape.count() * size_of(type);
  Tensor fresh(type, shape, nullptr);
  fresh.buffer_ = allocate_buffer(memory, size);
  if (fresh.buffer_ == nullptr) return Heap::refuse(memory.heap, size);
  fresh.data_ = fresh.buffer_->data();
  *this = fresh;
  return {};
}

Status Tensor::allocate_sequence(Memory memory, DType type, int64_t count) {
  TRY(allocate(memory, DType::u8, {count, sizeof(Tensor)}));
  type_ = type;
  sequence_ = true;
  shape_.erase(1);
  buffer_->item_count = count;
  for (Tensor& item : items()) new (&item) Tensor;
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
