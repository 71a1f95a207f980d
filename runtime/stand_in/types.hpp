// The types of ports and values. One object is OrtTypeInfo and each of the types that it can be cast to.
#pragma once

#include "stand_in/sessions.hpp"

namespace ort {

// The dimensions follow it.
struct TypeInfo {
  Session* session;  // which owns `port`; both are null for a value's type
  const whittle_port* port;
  // One Kind in each byte, from the outermost in the lowest. The innermost is a tensor.
  uint32_t kinds;
  int element;
  int key;
  int rank;  // negative if it is unknown

  int64_t* dims() const { return const_cast<int64_t*>(reinterpret_cast<const int64_t*>(this + 1)); }
  size_t dim_count() const { return rank < 0 ? 0 : rank; }
};

inline uint32_t around(Kind outer, uint32_t kinds) { return kinds << 8 | outer; }

// `dims` may be null, for the caller to fill them in.
[[gnu::noinline]] inline Status* make_type(const TypeInfo& like, const int64_t* dims, TypeInfo** out) {
  ORT_TRY(make(*out, like.dim_count() * sizeof(int64_t)));
  **out = like;
  if (dims != nullptr) std::memcpy((*out)->dims(), dims, like.dim_count() * sizeof(int64_t));
  return SessionGetModelMetadata(like.session, &(*out)->session);
}

inline void release_type(TypeInfo* type) {
  if (type != nullptr) ReleaseSession(type->session);
  std::free(type);
}

[[gnu::noinline]] inline Status* describe_port(const Session* session, size_t index, TypeInfo** out,
                                               Ports ports) {
  const whittle_port* port = port_at(session, index, ports);
  if (port == nullptr) return out_of_range();
  const whittle_kind kind = whittle_port_kind(port);
  uint32_t kinds = kTensor;
  if (kind == WHITTLE_MAP || kind == WHITTLE_MAP_SEQUENCE) kinds = around(kMap, kinds);
  if (kind == WHITTLE_SEQUENCE || kind == WHITTLE_MAP_SEQUENCE) kinds = around(kSequence, kinds);
  if (whittle_port_is_optional(port) != 0) kinds = around(kOptional, kinds);
  const int rank = whittle_port_rank(port);
  ORT_TRY(make_type({const_cast<Session*>(session), port, kinds, whittle_port_type(port),
                     whittle_port_key_type(port), rank},
                    nullptr, out));
  for (int axis = 0; axis < rank; ++axis) {
    const Entry* fixed = find_entry(session->options, whittle_port_dim_name(port, axis), true);
    (*out)->dims()[axis] = fixed != nullptr ? fixed->size : whittle_port_dim(port, axis);
  }
  return nullptr;
}
template <Ports Which>
Status* port_type(const Session* session, size_t index, TypeInfo** out) {
  return describe_port(session, index, out, Which);
}

inline Status* GetTypeInfo(const Value* value, TypeInfo** out) {
  *out = nullptr;
  if (value->kind == kUnknown) return nullptr;
  const Value* inner = value->kind == kSequence && value->count != 0 ? value->parts()[0] : value;
  const bool has_map = inner->kind == kMap;
  const uint32_t kinds = has_map ? around(kMap, kTensor) : uint32_t{kTensor};
  return make_type(
      {nullptr, nullptr, value->kind == kSequence ? around(kSequence, kinds) : kinds, value->type,
       has_map ? inner->parts()[0]->type : 0, value->kind == kTensor ? static_cast<int>(value->rank) : -1},
      value->dims(), out);
}

inline Status* GetTensorTypeAndShape(const Value* value, TypeInfo** out) {
  ORT_TRY(require_tensor(value));
  return GetTypeInfo(value, out);
}

inline Status* GetOnnxTypeFromTypeInfo(const TypeInfo* type, int* out) {
  *out = static_cast<uint8_t>(type->kinds);
  return nullptr;
}

template <Kind Wanted>
Status* cast_type(const TypeInfo* type, const TypeInfo** out) {
  *out = static_cast<uint8_t>(type->kinds) == Wanted ? type : nullptr;
  return nullptr;
}

// Of a sequence's items, a map's values or an optional's content.
inline Status* inner_type(const TypeInfo* type, TypeInfo** out) {
  ORT_TRY(make_type(*type, type->dims(), out));
  (*out)->kinds >>= 8;
  return nullptr;
}

template <int TypeInfo::* Field>
Status* type_number(const TypeInfo* type, int* out) {
  *out = type->*Field;
  return nullptr;
}

inline bool TensorTypeAndShape_HasShape(const TypeInfo* type) { return type->rank >= 0; }

inline Status* GetDimensionsCount(const TypeInfo* type, size_t* out) {
  *out = type->dim_count();
  return nullptr;
}

inline Status* GetDimensions(const TypeInfo* type, int64_t* out, size_t room) {
  for (size_t axis = 0; axis < room && axis < type->dim_count(); ++axis) out[axis] = type->dims()[axis];
  return nullptr;
}

inline Status* GetSymbolicDimensions(const TypeInfo* type, const char** out, size_t room) {
  for (size_t axis = 0; axis < room && axis < type->dim_count(); ++axis)
    out[axis] = type->dims()[axis] < 0 ? whittle_port_dim_name(type->port, static_cast<int>(axis)) : "";
  return nullptr;
}

// As in onnxruntime, an unknown dimension gives -1.
inline Status* GetTensorShapeElementCount(const TypeInfo* type, size_t* out) {
  *out = 1;
  for (size_t axis = 0; axis < type->dim_count() && *out != SIZE_MAX; ++axis)
    *out = type->dims()[axis] < 0 ? SIZE_MAX : *out * type->dims()[axis];
  return nullptr;
}

inline Status* GetTensorElementTypeAndShapeDataReference(const Value* value, int* type, const int64_t** dims,
                                                         size_t* rank) {
  ORT_TRY(require_tensor(value));
  *type = value->type;
  *dims = value->rank != 0 ? value->dims() : nullptr;
  *rank = value->rank;
  return nullptr;
}

}  // namespace ort
