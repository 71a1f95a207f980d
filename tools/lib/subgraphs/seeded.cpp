#include "subgraphs/seeded.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "inputs/random.hpp"
#include "values/element_type.hpp"

namespace tools::subgraphs {
namespace {

constexpr size_t kRunLength = 61;

// The number in units of its `digits`th digit, and that unit.
std::pair<double, double> in_digits(double number, int digits) {
  const double unit = std::pow(10.0, std::floor(std::log10(std::abs(number))) + 1 - digits);
  return {number / unit, unit};
}

double two_digits(double number, double (*round)(double)) {
  if (std::abs(number) < 1e-300) return 0;
  const auto [count, unit] = in_digits(number, 2);
  return round(count) * unit;
}

double rounded_down(double number) {
  constexpr double kNearOverflow = 6e4;  // of the narrowest common float
  if (std::abs(number) > kNearOverflow) return two_digits(number, std::trunc);
  return two_digits(number, std::floor);
}

double rounded_integer(double number, double (*round)(double)) {
  return std::abs(number) <= 100 ? number : two_digits(number, round);
}

Range rounded_inward(Range range) {
  const double min = rounded_integer(range.min, std::ceil);
  const double max = rounded_integer(range.max, std::floor);
  // If no rounded number lies within the range, use its minimum rounded toward zero.
  range.min = min <= max ? min : rounded_integer(range.min, std::trunc);
  range.max = min <= max ? max : range.min;
  return range;
}

bool has_few_digits(double number, int digits) {
  if (!std::isnormal(number)) return false;
  const double count = in_digits(number, digits).first;
  return std::abs(count - std::round(count)) <= std::abs(count) * 3e-7;
}

}  // namespace

Range range_of(const Tensor& tensor, size_t most) {
  const size_t count = number_count(tensor);
  const size_t stride = count <= most ? kRunLength : count / (most / kRunLength);
  Range range{INFINITY, -INFINITY};
  double seen = 0;
  long double squares = 0;
  long double sum = 0;
  for (size_t start = 0; start < count; start += stride) {
    for (size_t i = start; i < std::min(start + kRunLength, count); ++i) {
      const long double number = number_at(tensor, i);
      if (!std::isfinite(number)) continue;
      range.min = std::min(range.min, static_cast<double>(number));
      range.max = std::max(range.max, static_cast<double>(number));
      sum += number;
      squares += number * number;
      ++seen;
    }
  }
  if (seen == 0) return {};
  range.mean = static_cast<double>(sum / seen);
  range.deviation =
      static_cast<double>(std::sqrt(std::max(0.0L, (squares / seen) - (sum / seen * sum / seen))));
  range.mean = two_digits(range.mean, std::round);
  range.deviation = two_digits(range.deviation, std::round);
  const ElementType& type = element_type(tensor.type);
  if (type.is_integer() || type.family == Family::kBool) return type.bits > 8 ? rounded_inward(range) : range;
  const bool is_one_number = range.min == range.max;
  range.min = rounded_down(range.min);
  range.max = 0 - rounded_down(-range.max);
  if (is_one_number) range = {range.min, range.max, (range.min + range.max) / 2, (range.max - range.min) / 4};
  return range;
}

Tensor seeded_tensor(whittle_type type, const Shape& shape, const Range& range, const std::string& seed) {
  const ElementType& element = element_type(type);
  const bool is_whole = element.is_integer() || element.family == Family::kBool;
  Tensor tensor{type, shape};
  Random random(seed);
  const size_t count = element_count(shape) * (element.family == Family::kComplex ? 2 : 1);
  for (size_t i = 0; i < count; ++i) {
    if (element.family == Family::kString) {
      tensor.strings.push_back(std::to_string(static_cast<int>(random.whole(0, 100))));
    } else if (element.family == Family::kBool || (is_whole && element.bits > 8)) {
      constexpr double kWidest = 0x1p53;
      append_number(tensor, random.whole(std::clamp(range.min, -kWidest, kWidest),
                                         std::clamp(range.max + 1, -kWidest, kWidest)));
    } else {
      double bell = 0;  // with a deviation of 1
      for (int term = 0; term < 3; ++term) bell += random.real(-1, 1);
      const double number = std::clamp(range.mean + (bell * range.deviation), range.min, range.max);
      append_number(tensor, is_whole ? std::round(number) : number);
    }
  }
  return tensor;
}

Tensor counting_tensor(whittle_type type, const Shape& shape, size_t period) {
  Tensor tensor{type, shape};
  for (size_t i = 0; i < element_count(shape); ++i) {
    if (type == WHITTLE_STRING) {
      tensor.strings.push_back(std::to_string(i % period));
    } else {
      append_number(tensor, static_cast<double>(i % period));
    }
  }
  return tensor;
}

bool is_plain_number(double number) {
  constexpr double kLargestSize = 4096;
  const double square = number * number;
  const bool is_whole = number == std::round(number);
  // Above kLargestSize, accept only powers of two, type limits such as 32767, and the largest half-precision
  // float.
  const auto is_power_of_two = [](double size) { return std::exp2(std::round(std::log2(size))) == size; };
  const bool is_size = is_whole && (std::abs(number) <= kLargestSize || std::abs(number) == 65504 ||
                                    is_power_of_two(std::abs(number)) || is_power_of_two(number + 1));
  if (number == 0 || !(std::abs(number) < 1e30) || has_few_digits(number, 3) || is_size) return true;
  // Gelu's cubic coefficient and its root of 2 / pi; then roots and reciprocals of sizes.
  return has_few_digits(number / 0.044715, 1) ||
         std::ranges::any_of(
             std::array{square * std::numbers::pi, square, 1 / number, 1 / square, 1 / square / square},
             [](double form) { return has_few_digits(form, 3); });
}

}  // namespace tools::subgraphs
