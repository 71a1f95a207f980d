// The C API's values.
#include "api/handles.hpp"
#include "base/map.hpp"
#include "graph/features.hpp"

namespace whittle {
namespace {

static_assert(static_cast<int>(DType::i2) == WHITTLE_INT2 && sizeof(String) == sizeof(whittle_string));

bool holds_map(const whittle_value& value) { return kMaps && is_map(value.tensor); }

// An item of a sequence, or the keys or the values of a map. Null past the last.
const whittle_value* part_of(const whittle_value& value, size_t index) {
  if (!value.tensor.is_sequence() || index >= value.tensor.items().size()) return nullptr;
  return static_cast<const whittle_value* const*>(value.elements)[index];
}

Status export_items(Heap* heap, Tensor& sequence, whittle_value& value) {
  TRY(value.tensor.allocate_sequence({heap}, sequence.type(), sequence.count()));
  TRY(value.owned.allocate({heap}, DType::u8, {sequence.count(), sizeof(whittle_value*)}));
  zero_bytes(value.owned.data(), value.owned.bytes());
  auto** items = value.owned.data<whittle_value*>();
  value.elements = static_cast<const void*>(items);
  for (int64_t index = 0; index < sequence.count(); ++index) {
    // The sequence may be a constant or belong to the caller, so each item is exported from a copy.
    Tensor item = sequence.items()[index];
    TRY(export_value(heap, item, items[index]));
    value.tensor.items()[index] = items[index]->tensor;
  }
  return kMaps && is_map(sequence) ? mark_as_map(value.tensor) : Status();
}

// Copies the text, which belongs to the run, into one buffer that starts with an array of whittle_string.
Status export_strings(Heap* heap, whittle_value& value) {
  const Span<StringRef> elements(value.tensor.data<StringRef>(), value.tensor.count());
  size_t size = 0;
  for (const StringRef element : elements) size += sizeof(String) + element.get().size;
  TRY(value.owned.allocate({heap}, DType::u8, {static_cast<int64_t>(size)}));
  auto* strings = value.owned.data<String>();
  value.elements = strings;
  char* chars = reinterpret_cast<char*>(strings + elements.size());
  for (StringRef& element : elements) {
    *strings = {chars, element.get().size};
    copy_bytes(chars, element.get().data, strings->size);
    chars += strings->size;
    element.text = strings++;
  }
  return {};
}

size_t public_size_of(DType type) { return type == DType::string ? sizeof(String) : size_of(type); }

// Makes a blank value, which end_value() frees after an error. `array` has `count` items.
Status begin_value(whittle_type type, const void* array, size_t count, whittle_value** value) {
  if (value == nullptr) return null_argument();
  TRY(create(*value));
  if (array == nullptr && count != 0) return null_argument();
  REQUIRE(dtype_from_onnx(type) != DType::undefined, "unknown element type");
  return {};
}

whittle_error* end_value(Status status, whittle_value** value) {
  if (!status.ok() && value != nullptr) {
    if (status.error()->code == Code::invalid_model) status.error()->code = Code::invalid_argument;
    whittle_value_free(*value);
    *value = nullptr;
  }
  return to_handle(status);
}

Status create_tensor(whittle_type given, const int64_t* dims, size_t rank, whittle_value** made) {
  TRY(begin_value(given == WHITTLE_STRING ? WHITTLE_UNDEFINED : given, dims, rank, made));
  Tensor& tensor = (*made)->tensor;
  TRY(tensor.allocate({}, static_cast<DType>(given), Shape(Ints(dims, rank))));
  zero_bytes(tensor.data(), tensor.bytes());
  return {};
}

Status wrap_tensor(whittle_type given, const int64_t* dims, size_t rank, const void* data, size_t size,
                   whittle_value** made) {
  TRY(begin_value(given, dims, rank, made));
  whittle_value& value = **made;
  const auto type = static_cast<DType>(given);
  const Shape shape(Ints(dims, rank));
  TRY(shape.check());
  const size_t count = shape.count();
  REQUIRE(size == count * public_size_of(type), "shape %s of %s needs %zu bytes, not %zu", shape.text().chars,
          name_of(type), count * public_size_of(type), size);
  REQUIRE(size == 0 || (data != nullptr && reinterpret_cast<uintptr_t>(data) % min(size_of(type), 8) == 0),
          "the data is null or not aligned to its elements");
  if (type != DType::string) {
    // Kernels do pointer arithmetic on empty tensors too, so null data is replaced by a valid address.
    new (&value.tensor) Tensor(type, shape, data != nullptr ? data : &value);
    return {};
  }
  value.elements = data;
  TRY(value.tensor.allocate({}, type, shape));
  for (size_t index = 0; index < count; ++index) {
    value.tensor.data<StringRef>()[index].text = static_cast<const String*>(data) + index;
  }
  return {};
}

Status wrap_sequence(whittle_type given, Span<const whittle_value* const> items, whittle_value** made) {
  TRY(begin_value(given, static_cast<const void*>(items.begin()), items.size(), made));
  whittle_value& value = **made;
  const auto type = static_cast<DType>(given);
  TRY(value.tensor.allocate_sequence({}, type, static_cast<int64_t>(items.size())));
  value.elements = static_cast<const void*>(items.begin());
  for (size_t index = 0; index < items.size(); ++index) {
    const whittle_value* item = items[index];
    REQUIRE(item != nullptr && !item->tensor.is_sequence() && item->tensor.type() == type,
            "item %zu is not a tensor of %s", index, name_of(type));
    value.tensor.items()[index] = item->tensor.settle();
  }
  return {};
}

Status wrap_map(const whittle_value* keys, const whittle_value* values, whittle_value** made) {
  TRY(begin_value(WHITTLE_INT64, keys != nullptr ? values : nullptr, 1, made));
  whittle_value& value = **made;
  const Tensor& key_list = keys->tensor;
  const Tensor& table = values->tensor.settle();
  REQUIRE(!key_list.is_sequence() && key_list.rank() == 1 &&
              (key_list.type() == DType::i64 || key_list.type() == DType::string),
          "the keys must be a list of i64 or strings");
  REQUIRE(!table.is_sequence() && (table.rank() == 1 || table.rank() == 2) &&
              table.shape().back() == key_list.count(),
          "the values must be one row, or a matrix, with a column for each key");
  value.given[0] = keys;
  value.given[1] = values;
  value.elements = static_cast<const void*>(value.given);
  return make_map({}, key_list, table, value.tensor);
}

}  // namespace

Status export_value(Heap* heap, Tensor& tensor, whittle_value*& value) {
  if (!tensor.present()) return {};
  TRY(create(value));
  if (kSequences && tensor.is_sequence()) return export_items(heap, tensor, *value);
  TRY(tensor.make_private(heap));
  value->tensor = tensor;
  return kStrings && tensor.type() == DType::string ? export_strings(heap, *value) : Status();
}

void disown(const whittle_value* value) {
  if (value == nullptr) return;
  value->tensor.disown();
  if (kSequences || kStrings) value->owned.disown();
  if (!kSequences) return;
  for (size_t index = 0; const whittle_value* item = part_of(*value, index); ++index) disown(item);
}

}  // namespace whittle

using whittle::DType;

whittle_error* whittle_tensor_wrap(whittle_type type, const int64_t* dims, size_t rank, const void* data,
                                   size_t size, whittle_value** value) {
  return whittle::end_value(whittle::wrap_tensor(type, dims, rank, data, size, value), value);
}

whittle_error* whittle_tensor_create(whittle_type type, const int64_t* dims, size_t rank,
                                     whittle_value** value) {
  return whittle::end_value(whittle::create_tensor(type, dims, rank, value), value);
}

whittle_error* whittle_sequence_wrap(whittle_type type, const whittle_value* const* items, size_t count,
                                     whittle_value** value) {
  return whittle::end_value(whittle::wrap_sequence(type, {items, count}, value), value);
}

whittle_error* whittle_map_wrap(const whittle_value* keys, const whittle_value* values,
                                whittle_value** value) {
  if (whittle::kMaps) return whittle::end_value(whittle::wrap_map(keys, values, value), value);
  if (value != nullptr) *value = nullptr;
  return to_handle(fail(whittle::Code::not_in_package, "this package lacks maps"));
}

void whittle_value_free(whittle_value* value) {
  if (whittle::kSequences && value != nullptr && value->tensor.is_sequence() && value->owned.present()) {
    for (int64_t index = 0; index < value->tensor.count(); ++index)
      whittle::destroy(value->owned.data<whittle_value*>()[index]);
  }
  whittle::destroy(value);
}

whittle_kind whittle_value_kind(const whittle_value* value) {
  if (whittle::holds_map(*value)) return is_map_sequence(value->tensor) ? WHITTLE_MAP_SEQUENCE : WHITTLE_MAP;
  return value->tensor.is_sequence() ? WHITTLE_SEQUENCE : WHITTLE_TENSOR;
}
whittle_type whittle_value_type(const whittle_value* value) {
  return static_cast<whittle_type>(value->tensor.type());
}
size_t whittle_value_count(const whittle_value* value) {
  return whittle::holds_map(*value) ? values_of(value->tensor).dim(0) : value->tensor.count();
}
size_t whittle_tensor_rank(const whittle_value* value) { return value->tensor.rank(); }
const int64_t* whittle_tensor_dims(const whittle_value* value) { return value->tensor.shape().begin(); }

const void* whittle_tensor_data(const whittle_value* value) {
  if (value->tensor.is_sequence()) return nullptr;
  return value->tensor.type() == DType::string ? value->elements : value->tensor.settle().data();
}

void* whittle_tensor_mutable_data(whittle_value* value) {
  const bool is_own = value->tensor.buffer() != nullptr && value->tensor.type() != DType::string;
  return is_own ? const_cast<void*>(whittle_tensor_data(value)) : nullptr;
}

size_t whittle_tensor_size(const whittle_value* value) {
  return value->tensor.is_sequence() ? 0
                                     : value->tensor.count() * whittle::public_size_of(value->tensor.type());
}

const whittle_value* whittle_sequence_item(const whittle_value* value, size_t index) {
  return whittle::holds_map(*value) ? nullptr : whittle::part_of(*value, index);
}

const whittle_value* whittle_map_keys(const whittle_value* value) {
  return whittle::holds_map(*value) ? whittle::part_of(*value, 0) : nullptr;
}
const whittle_value* whittle_map_values(const whittle_value* value) {
  return whittle::holds_map(*value) ? whittle::part_of(*value, 1) : nullptr;
}
