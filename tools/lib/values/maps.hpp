// Maps, laid out as in the C API: a list of keys, and a row of values for each map.
#pragma once

#include "values/value.hpp"

namespace tools {

// Their places in Value::tensors. The values come first, since they are what the value's type describes.
constexpr size_t kValuesOfMap = 0;
constexpr size_t kKeysOfMap = 1;

inline bool holds_maps(const Value& value) {
  return value.kind == ValueKind::kMap || value.kind == ValueKind::kMapSequence;
}

// Values of rank 2 make a sequence of maps.
inline Value map_value(std::string name, Tensor keys, Tensor values) {
  Value value{std::move(name), values.shape.size() == 2 ? ValueKind::kMapSequence : ValueKind::kMap,
              values.type};
  value.tensors.push_back(std::move(values));
  value.tensors.push_back(std::move(keys));
  return value;
}

// The number of maps in a sequence.
inline size_t map_count(const Value& sequence) {
  return static_cast<size_t>(sequence.tensors.at(kValuesOfMap).shape.at(0));
}

// Leaves the shape to the caller.
inline void append_elements(Tensor& tensor, const Tensor& more) {
  tensor.bytes += more.bytes;
  tensor.strings.insert(tensor.strings.end(), more.strings.begin(), more.strings.end());
}

// False if the map has other keys than those before it.
inline bool append_map(Value& sequence, const Value& map) {
  const Tensor& keys = map.tensors.at(kKeysOfMap);
  if (map_count(sequence) == 0) sequence = map_value(sequence.name, keys, {map.type, {0, keys.shape.at(0)}});
  if (sequence.tensors[kKeysOfMap] != keys) return false;
  append_elements(sequence.tensors[kValuesOfMap], map.tensors[kValuesOfMap]);
  ++sequence.tensors[kValuesOfMap].shape[0];
  return true;
}

}  // namespace tools
