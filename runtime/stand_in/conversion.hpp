// Between OrtValue and whittle_value.
#pragma once

#include "stand_in/values.hpp"

namespace ort {

// The whittle_values that a run needs of its OrtValues. Each has room for the handles of its parts after it.
struct View {
  View* earlier;
  whittle_value* handle;

  const whittle_value** parts() { return reinterpret_cast<const whittle_value**>(this + 1); }
};

inline void release_views(View* view) {
  while (view != nullptr) {
    View* earlier = view->earlier;
    whittle_value_free(view->handle);
    std::free(view);
    view = earlier;
  }
}

// Adds what it makes to `views`.
[[gnu::noinline]] inline Status* show(const Value* value, View*& views, const whittle_value*& handle) {
  handle = value != nullptr ? value->output : nullptr;
  if (handle != nullptr || value == nullptr || value->kind == kUnknown) return nullptr;
  const size_t part_count = value->kind == kTensor ? 0 : value->count;
  View* view = nullptr;
  ORT_TRY(make(view, part_count * sizeof(void*)));
  view->earlier = views;
  views = view;
  const whittle_value** parts = view->parts();
  for (size_t index = 0; index < part_count; ++index)
    ORT_TRY(show(value->parts()[index], views, parts[index]));
  whittle_error* error =
      value->kind == kTensor ? whittle_tensor_wrap(value->type, value->dims(), value->rank, value->data,
                                                   bytes_of(value), &view->handle)
      : value->kind == kMap  ? whittle_map_wrap(parts[0], parts[1], &view->handle)
                             : whittle_sequence_wrap(value->type, parts, part_count, &view->handle);
  handle = view->handle;
  return from(error);
}

[[gnu::noinline]] inline Status* copy_of(const whittle_value* tensor, Value** out) {
  return copy_tensor(whittle_tensor_data(tensor), whittle_tensor_dims(tensor), whittle_tensor_rank(tensor),
                     whittle_value_type(tensor), out);
}

// One map of a sequence, whose maps share their keys.
inline Status* map_of_row(const whittle_value* maps, size_t row, const Value* keys, Value** out) {
  const whittle_value* table = whittle_map_values(maps);
  const whittle_type type = whittle_value_type(table);
  ORT_TRY(make_parts(kMap, 2, type, out));
  (*out)->parts()[0] = share(keys);
  const char* start =
      static_cast<const char*>(whittle_tensor_data(table)) + (row * keys->count * kElementSizes[type]);
  return copy_tensor(start, keys->dims(), 1, type, &(*out)->parts()[1]);
}

// On success with a tensor of numbers, the value owns `output` and sets it to null. After an error the caller
// releases the value.
inline Status* take_output(whittle_value*& output, Value** out) {
  if (output == nullptr) return make_parts(kUnknown, 0, 0, out);
  const whittle_kind kind = whittle_value_kind(output);
  const whittle_type type = whittle_value_type(output);
  if (kind == WHITTLE_TENSOR) {
    if (type == WHITTLE_STRING) return copy_of(output, out);
    ORT_TRY(
        CreateTensorAsOrtValue(nullptr, whittle_tensor_dims(output), whittle_tensor_rank(output), type, out));
    (*out)->output = output;
    output = nullptr;
    return nullptr;
  }
  Value* keys = nullptr;
  if (kind != WHITTLE_SEQUENCE) ORT_TRY(copy_of(whittle_map_keys(output), &keys));
  const size_t count = kind == WHITTLE_MAP ? 0 : whittle_value_count(output);
  Status* status =
      kind == WHITTLE_MAP ? map_of_row(output, 0, keys, out) : make_parts(kSequence, count, type, out);
  for (size_t index = 0; index < count && status == nullptr; ++index) {
    Value** part = &(*out)->parts()[index];
    status = keys != nullptr ? map_of_row(output, index, keys, part)
                             : copy_of(whittle_sequence_item(output, index), part);
  }
  ReleaseValue(keys);
  return status;
}

}  // namespace ort
