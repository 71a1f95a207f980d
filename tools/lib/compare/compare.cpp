#include "compare/compare.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "values/element_type.hpp"
#include "values/maps.hpp"
#include "values/npz.hpp"

namespace tools {
namespace {

// Elements converted at a time, so that memory does not grow with the tensor.
constexpr size_t kBlock = 4096;

// Counts the differing elements of a tensor, and remembers the first and the worst.
struct Tally {
  size_t count = 0;
  size_t first = 0;
  size_t worst = 0;
  double first_error = 0;
  double worst_error = -1;

  void add(size_t index, double error) {
    if (count++ == 0) {
      first = index;
      first_error = error;
    }
    if (error > worst_error) {
      worst = index;
      worst_error = error;
    }
  }
};

Tally tally_strings(const Tensor& actual, const Tensor& expected) {
  Tally tally;
  for (size_t i = 0; i < actual.strings.size(); ++i) {
    if (actual.strings[i] != expected.strings[i]) tally.add(i, std::numeric_limits<double>::infinity());
  }
  return tally;
}

std::vector<long double> numbers(const Tensor& tensor, size_t begin, size_t end) {
  std::vector<long double> result;
  result.reserve(end - begin);
  for (size_t i = begin; i < end; ++i) result.push_back(number_at(tensor, i));
  return result;
}

Tolerance tolerance_for(const ElementType& type, const Tolerance& tolerance) {
  if (type.family == Family::kBool) return {};
  return type.is_integer() ? Tolerance{.absolute = tolerance.absolute} : tolerance;
}

Tally tally_numbers(const Tensor& actual, const Tensor& expected, const std::optional<Tolerance>& tolerance) {
  const ElementType& type = element_type(actual.type);
  const size_t parts = type.family == Family::kComplex ? 2 : 1;
  const size_t size = type.size();
  const auto same_bits = [&](size_t begin, size_t count) {
    return actual.bytes.compare(begin * size, count * size, expected.bytes, begin * size, count * size) == 0;
  };
  Tally tally;
  const size_t elements = element_count(actual.shape);
  for (size_t begin = 0; begin < elements; begin += kBlock) {
    const size_t end = std::min(begin + kBlock, elements);
    if (same_bits(begin, end - begin)) continue;
    const Distances distances = measure_distances(numbers(actual, begin * parts, end * parts),
                                                  numbers(expected, begin * parts, end * parts),
                                                  tolerance_for(type, tolerance.value_or(Tolerance{})));
    for (size_t index = begin; index < end; ++index) {
      const size_t real = (index - begin) * parts;
      const size_t imaginary = real + parts - 1;
      const bool too_far = distances.too_far[real] != 0 || distances.too_far[imaginary] != 0;
      if (tolerance ? too_far : !same_bits(index, 1)) {
        tally.add(index, static_cast<double>(std::max(distances.errors[real], distances.errors[imaginary])));
      }
    }
  }
  return tally;
}

ElementDifference element_difference(const Tensor& actual, const Tensor& expected, size_t index,
                                     double error) {
  ElementDifference difference{actual.shape, element_text(actual, index), element_text(expected, index),
                               error};
  for (size_t axis = actual.shape.size(); axis-- > 0;) {
    const auto size = static_cast<size_t>(actual.shape[axis]);
    difference.position[axis] = static_cast<int64_t>(index % size);
    index /= size;
  }
  return difference;
}

std::string_view type_name(whittle_type type) {
  return type == WHITTLE_UNDEFINED ? "raw bytes" : element_type(type).name;
}

std::string kind_text(const Value& value) {
  if (value.kind == ValueKind::kSequence) return fmt::format("a sequence of {}", value.tensors.size());
  if (holds_maps(value)) return value.kind == ValueKind::kMap ? "a map" : "a sequence of maps";
  return value.kind == ValueKind::kTensor ? "a tensor" : "an empty optional";
}

class Comparer {
 public:
  explicit Comparer(const std::optional<Tolerance>& tolerance) : tolerance_(tolerance) {}

  std::vector<Difference> compare(const Values& actual, const Values& expected) {
    for (size_t i = 0; i < std::max(actual.size(), expected.size()); ++i) {
      if (i >= actual.size()) {
        differences_.push_back({expected[i].name, "is missing"});
      } else if (i >= expected.size()) {
        differences_.push_back({actual[i].name, "is not expected"});
      } else {
        compare(actual[i], expected[i]);
      }
    }
    return std::move(differences_);
  }

 private:
  void mismatch(const std::string& name, std::string_view actual, std::string_view expected) {
    differences_.push_back({name, fmt::format("is {} instead of {}", actual, expected)});
  }

  void compare(const Value& actual, const Value& expected) {
    if (actual.name != expected.name) {
      mismatch(expected.name, "named '" + actual.name + "'", "'" + expected.name + "'");
    } else if (actual.kind != expected.kind || actual.tensors.size() != expected.tensors.size()) {
      mismatch(actual.name, kind_text(actual), kind_text(expected));
    } else if (actual.type != expected.type) {
      mismatch(actual.name, type_name(actual.type), type_name(expected.type));
    } else {
      for (size_t i = 0; i < actual.tensors.size(); ++i) {
        const bool are_keys = holds_maps(actual) && i == kKeysOfMap;
        compare(part_name(actual, i), actual.tensors[i], expected.tensors[i],
                are_keys ? std::nullopt : tolerance_);
      }
    }
  }

  void compare(const std::string& name, const Tensor& actual, const Tensor& expected,
               const std::optional<Tolerance>& tolerance) {
    if (actual == expected) return;
    if (actual.type != expected.type) {
      mismatch(name, type_name(actual.type), type_name(expected.type));
    } else if (actual.shape != expected.shape) {
      mismatch(name, shape_text(actual.shape), shape_text(expected.shape));
    } else if (actual.type == WHITTLE_UNDEFINED || actual.bytes.size() != expected.bytes.size()) {
      differences_.push_back({name, "has other bytes"});
    } else {
      const Tally tally = actual.type == WHITTLE_STRING ? tally_strings(actual, expected)
                                                        : tally_numbers(actual, expected, tolerance);
      if (tally.count == 0) return;
      differences_.push_back({name, "", tally.count, element_count(actual.shape),
                              element_difference(actual, expected, tally.first, tally.first_error),
                              element_difference(actual, expected, tally.worst, tally.worst_error)});
    }
  }

  std::optional<Tolerance> tolerance_;
  std::vector<Difference> differences_;
};

}  // namespace

std::vector<Difference> compare_values(const Values& actual, const Values& expected,
                                       const std::optional<Tolerance>& tolerance) {
  return Comparer(tolerance).compare(actual, expected);
}

bool has_no_finite_number(const Value& value) {
  bool any = false;
  for (const Tensor& tensor : value.tensors) {
    for (size_t i = 0; i < number_count(tensor); ++i) {
      if (std::isfinite(number_at(tensor, i))) return false;
      any = true;
    }
    if (holds_maps(value)) break;  // its keys show nothing
  }
  return any;
}

}  // namespace tools
