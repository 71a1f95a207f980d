// What goes into and comes out of a model, owning its data.
#pragma once

#include <whittle/whittle.h>

#include <cstdint>
#include <string>
#include <vector>

namespace tools {

using Shape = std::vector<int64_t>;

// Laid out as in the C API: row-major, and a whole byte for each element of a sub-byte type.
struct Tensor {
  whittle_type type = WHITTLE_UNDEFINED;
  Shape shape{};
  std::string bytes{};
  std::vector<std::string> strings{};  // instead of bytes, for WHITTLE_STRING

  bool operator==(const Tensor&) const = default;
};

enum class ValueKind : uint8_t { kTensor, kSequence, kEmptyOptional, kMap, kMapSequence };

struct Value {
  std::string name;
  ValueKind kind = ValueKind::kTensor;
  whittle_type type = WHITTLE_UNDEFINED;  // the element type, which even an empty sequence has
  std::vector<Tensor> tensors{};          // one, any number, none, or the two of values/maps.hpp

  bool operator==(const Value&) const = default;
};

using Values = std::vector<Value>;

inline Value tensor_value(std::string name, Tensor tensor) {
  Value value{std::move(name), ValueKind::kTensor, tensor.type};
  value.tensors.push_back(std::move(tensor));
  return value;
}

}  // namespace tools
