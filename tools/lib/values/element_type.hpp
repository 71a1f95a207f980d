// The element types: their names, sizes and numbers.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "values/value.hpp"

namespace tools {

enum class Family : uint8_t { kBool, kSigned, kUnsigned, kFloat, kComplex, kString };

struct ElementType {
  whittle_type type;
  std::string_view name;
  Family family;
  int bits;                // 0 for strings
  std::string_view numpy;  // such as "f4"; empty if numpy has no such type

  [[nodiscard]] size_t size() const { return (static_cast<size_t>(bits) + 7) / 8; }
  [[nodiscard]] bool is_integer() const { return family == Family::kSigned || family == Family::kUnsigned; }
};

// Throws Error for a number that is no element type.
const ElementType& element_type(whittle_type type);
const ElementType& element_type_numbered(int64_t onnx_number);

// Null if no element type has this numpy code.
const ElementType* element_type_from_numpy(std::string_view code);

// Throws Error for a negative dimension, or a count that no memory could hold.
size_t element_count(const Shape& shape);

// "[1,3,224,224]"
std::string shape_text(const Shape& shape);

// A complex element counts as two numbers. A long double holds every 64-bit integer exactly.
size_t number_count(const Tensor& tensor);
long double number_at(const Tensor& tensor, size_t index);

// Rounds toward zero. The number must be finite and in the type's range.
void append_number(Tensor& tensor, double number);

// With enough digits to tell it from every other element.
std::string element_text(const Tensor& tensor, size_t index);

}  // namespace tools
