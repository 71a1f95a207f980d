// OrtValue. Clients write into a tensor after they have made it, so it is shown to Whittle anew for each run.
#pragma once

#include "stand_in/status.hpp"

namespace ort {

// As ONNX's TypeProto has them.
enum Kind : int { kUnknown = 0, kTensor = 1, kSequence = 2, kMap = 3, kOptional = 6 };

// The dimensions follow it. A sequence or a map has one, and its data is an array of Value*: the items, or
// the keys and the values. A string tensor's is an array of whittle_string, each in a block of its own.
struct Value {
  size_t references;
  Kind kind;  // kUnknown for an empty optional
  whittle_type type;
  size_t count;
  void* data;
  Allocator* allocator;  // of `data`; null if that is the client's
  // An output that holds numbers. It is fed to the next run as it is, which spares a key-value cache a copy.
  whittle_value* output;
  size_t rank;

  const int64_t* dims() const { return reinterpret_cast<const int64_t*>(this + 1); }
  Value** parts() const { return static_cast<Value**>(data); }
  whittle_string* strings() const { return static_cast<whittle_string*>(data); }
  bool holds_strings() const { return kind == kTensor && type == WHITTLE_STRING; }
};

// onnxruntime packs the types after these into parts of a byte, and Whittle does not.
inline constexpr uint8_t kElementSizes[] = {0, 4, 1,  1, 2, 2, 4, 8, sizeof(whittle_string), 1, 2, 8, 4,
                                            8, 8, 16, 2, 1, 1, 1, 1};

inline size_t bytes_of(const Value* value) {
  return value->count * (value->kind == kTensor ? kElementSizes[value->type] : sizeof(Value*));
}

[[gnu::noinline]] inline Value* share(const Value* value) {
  auto* shared = const_cast<Value*>(value);
  if (shared != nullptr) __atomic_add_fetch(&shared->references, 1, __ATOMIC_RELAXED);
  return shared;
}

[[gnu::noinline]] inline void ReleaseValue(Value* value) {
  if (value == nullptr || __atomic_sub_fetch(&value->references, 1, __ATOMIC_ACQ_REL) != 0) return;
  if (value->allocator != nullptr) {
    for (size_t index = 0; index < value->count; ++index) {
      if (value->holds_strings()) {
        std::free(const_cast<char*>(value->strings()[index].data));
      } else if (value->kind == kTensor) {
        break;
      } else {
        ReleaseValue(value->parts()[index]);
      }
    }
    AllocatorFree(value->allocator, value->data);
  }
  whittle_value_free(value->output);
  std::free(value);
}

// Passes the status on. After an error there is no value.
[[gnu::noinline]] inline Status* unless_failed(Status* status, Value** value) {
  if (status == nullptr) return nullptr;
  ReleaseValue(*value);
  *value = nullptr;
  return status;
}

// With an allocator, the value gets zeroed data.
[[gnu::noinline]] inline Status* make_value(Allocator* allocator, const int64_t* dims, size_t rank, int type,
                                            Value** out, Kind kind) {
  *out = nullptr;
  if (kind == kTensor && (type < 1 || static_cast<size_t>(type) >= sizeof kElementSizes))
    return CreateStatus(kNotImplemented, "this API has no tensors of that element type");
  size_t count = 1;
  for (size_t axis = 0; axis < rank; ++axis) {
    if (dims[axis] < 0 || __builtin_mul_overflow(count, dims[axis], &count) || count > SIZE_MAX / 32)
      return out_of_range();
  }
  Value* value = nullptr;
  ORT_TRY(make(value, rank * sizeof(int64_t)));
  *value = {1, kind, static_cast<whittle_type>(type), count, nullptr, nullptr, nullptr, rank};
  if (rank != 0) std::memcpy(static_cast<void*>(value + 1), dims, rank * sizeof(int64_t));
  *out = value;
  if (allocator == nullptr || count == 0) return nullptr;
  ORT_TRY(unless_failed(AllocatorAlloc(allocator, bytes_of(value), &value->data), out));
  std::memset(value->data, 0, bytes_of(value));
  value->allocator = allocator;
  return nullptr;
}

inline Status* CreateTensorAsOrtValue(Allocator* allocator, const int64_t* dims, size_t rank, int type,
                                      Value** out) {
  return make_value(allocator, dims, rank, type, out, kTensor);
}

inline Status* CreateTensorWithDataAsOrtValue(const MemoryInfo* /*info*/, void* data, size_t size,
                                              const int64_t* dims, size_t rank, int type, Value** out) {
  if (type == WHITTLE_STRING) return invalid("strings need CreateTensorAsOrtValue");
  ORT_TRY(CreateTensorAsOrtValue(nullptr, dims, rank, type, out));
  (*out)->data = data;
  return unless_failed(size < bytes_of(*out) ? invalid("the memory is too small for the tensor") : nullptr,
                       out);
}

[[gnu::noinline]] inline Status* require_tensor(const Value* value) {
  return value != nullptr && value->kind == kTensor ? nullptr : invalid("the value is not a tensor");
}

[[gnu::noinline]] inline Status* GetTensorMutableData(const Value* value, void** out) {
  ORT_TRY(require_tensor(value));
  if (value->holds_strings()) return invalid("strings have functions of their own");
  *out = value->output != nullptr ? whittle_tensor_mutable_data(value->output) : value->data;
  return nullptr;
}

inline Status* TensorAt(Value* value, const int64_t* position, size_t rank, void** out) {
  ORT_TRY(GetTensorMutableData(value, out));
  if (rank != value->rank) return out_of_range();
  int64_t offset = 0;
  for (size_t axis = 0; axis < rank; ++axis) {
    if (position[axis] < 0 || position[axis] >= value->dims()[axis]) return out_of_range();
    offset = (offset * value->dims()[axis]) + position[axis];
  }
  *out = static_cast<char*>(*out) + (offset * kElementSizes[value->type]);
  return nullptr;
}

inline Status* GetTensorSizeInBytes(const Value* value, size_t* out) {
  ORT_TRY(require_tensor(value));
  *out = bytes_of(value);
  return nullptr;
}
inline Status* IsTensor(const Value* value, int* out) {
  *out = value->kind == kTensor ? 1 : 0;
  return nullptr;
}
inline Status* HasValue(const Value* value, int* out) {
  *out = value->kind != kUnknown ? 1 : 0;
  return nullptr;
}
inline Status* GetValueType(const Value* value, int* out) {
  *out = value->kind;
  return nullptr;
}

// Strings.

// Fails unless the tensor has at least `count` strings.
[[gnu::noinline]] inline Status* require_strings(const Value* value, size_t count) {
  if (!value->holds_strings()) return invalid("the value is not a tensor of strings");
  return count <= value->count ? nullptr : out_of_range();
}

[[gnu::noinline]] inline Status* GetStringTensorElementLength(const Value* value, size_t index, size_t* out) {
  ORT_TRY(require_strings(value, index < value->count ? 0 : SIZE_MAX));
  *out = value->strings()[index].size;
  return nullptr;
}

[[gnu::noinline]] inline Status* GetResizedStringTensorElementBuffer(Value* value, size_t index, size_t size,
                                                                     char** out) {
  size_t old_size = 0;
  ORT_TRY(GetStringTensorElementLength(value, index, &old_size));
  ORT_TRY(size < PTRDIFF_MAX ? make(*out, size) : out_of_range());
  whittle_string& text = value->strings()[index];
  if (old_size != 0) std::memcpy(*out, text.data, old_size < size ? old_size : size);
  std::free(const_cast<char*>(text.data));
  text = {*out, size};
  return nullptr;
}

[[gnu::noinline]] inline Status* set_string(Value* value, const char* text, size_t index, size_t size) {
  char* place = nullptr;
  ORT_TRY(GetResizedStringTensorElementBuffer(value, index, size, &place));
  if (size != 0) std::memcpy(place, text, size);
  return nullptr;
}

inline Status* FillStringTensorElement(Value* value, const char* text, size_t index) {
  return set_string(value, text, index, std::strlen(text));
}

inline Status* FillStringTensor(Value* value, const char* const* texts, size_t count) {
  ORT_TRY(require_strings(value, count == value->count ? 0 : SIZE_MAX));
  for (size_t index = 0; index < count; ++index) ORT_TRY(FillStringTensorElement(value, texts[index], index));
  return nullptr;
}

inline Status* GetStringTensorDataLength(const Value* value, size_t* out) {
  ORT_TRY(require_strings(value, 0));
  *out = 0;
  for (size_t index = 0; index < value->count; ++index) *out += value->strings()[index].size;
  return nullptr;
}

[[gnu::noinline]] inline Status* GetStringTensorElement(const Value* value, size_t room, size_t index,
                                                        void* out) {
  size_t size = 0;
  ORT_TRY(GetStringTensorElementLength(value, index, &size));
  if (room < size) return out_of_range();
  if (size != 0) std::memcpy(out, value->strings()[index].data, size);
  return nullptr;
}

inline Status* GetStringTensorContent(const Value* value, void* out, size_t room, size_t* offsets,
                                      size_t count) {
  ORT_TRY(require_strings(value, count == value->count ? 0 : SIZE_MAX));
  for (size_t index = 0, at = 0; index < count; at += value->strings()[index++].size) {
    offsets[index] = at;
    ORT_TRY(GetStringTensorElement(value, room - at, index, static_cast<char*>(out) + at));
  }
  return nullptr;
}

// Sequences and maps.

[[gnu::noinline]] inline Status* copy_tensor(const void* data, const int64_t* dims, size_t rank, int type,
                                             Value** out) {
  ORT_TRY(CreateTensorAsOrtValue(&default_allocator, dims, rank, type, out));
  const auto* texts = static_cast<const whittle_string*>(data);
  if (type != WHITTLE_STRING && (*out)->count != 0) std::memcpy((*out)->data, data, bytes_of(*out));
  for (size_t index = 0; type == WHITTLE_STRING && index < (*out)->count; ++index)
    ORT_TRY(unless_failed(set_string(*out, texts[index].data, index, texts[index].size), out));
  return nullptr;
}

[[gnu::noinline]] inline Status* make_parts(Kind kind, size_t count, int type, Value** out) {
  const auto size = static_cast<int64_t>(count);
  return make_value(&default_allocator, &size, 1, type, out, kind);
}

inline Status* CreateValue(const Value* const* parts, size_t count, int kind, Value** out) {
  if (kind == kMap ? count != 2 : kind != kSequence || count == 0) return out_of_range();
  ORT_TRY(make_parts(static_cast<Kind>(kind), count, parts[count - 1]->type, out));
  for (size_t index = 0; index < count; ++index) {
    const Value* part = parts[index];
    Value*& place = (*out)->parts()[index];
    if (kind == kSequence) {
      place = share(part);
      continue;
    }
    // As in onnxruntime, a map has its own copy of its entries.
    ORT_TRY(unless_failed(require_tensor(part), out));
    const void* data = part->output != nullptr ? whittle_tensor_data(part->output) : part->data;
    ORT_TRY(unless_failed(copy_tensor(data, part->dims(), part->rank, part->type, &place), out));
  }
  return nullptr;
}

[[gnu::noinline]] inline Status* GetValueCount(const Value* value, size_t* out) {
  *out = value->count;
  return value->kind > kTensor ? nullptr : invalid("the value is neither a sequence nor a map");
}

inline Status* GetValue(const Value* value, int index, Allocator* /*allocator*/, Value** out) {
  size_t count = 0;
  ORT_TRY(GetValueCount(value, &count));
  if (static_cast<size_t>(index) >= count) return out_of_range();
  *out = share(value->parts()[index]);
  return nullptr;
}

}  // namespace ort
