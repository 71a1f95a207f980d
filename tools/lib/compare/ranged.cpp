#include "compare/ranged.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "values/element_type.hpp"
#include "values/maps.hpp"
#include "values/npz.hpp"

namespace tools {
namespace {

// An element this many times larger than the rest is an outlier.
constexpr double kOutlierRatio = 32;
// Exporters fill masked positions with -10,000 or less.
constexpr double kSmallestMask = 1e4;
// The relative error that a few f32 roundings leave when a number cancels out.
constexpr double kResidue = 0x1p-21;
constexpr double kMostMeanShare = 1.0 / 3;
constexpr size_t kFewestForMean = 32;
// Rounding errors have random signs, so even large ones hardly change an output's overall scale.
constexpr double kMostScaleError = 0.04;
constexpr size_t kFewestForScale = 1000;
// A slice with fewer elements may be small by chance. The margin widens a slice's tolerance, so that it
// matters only for a slice well below the rest.
constexpr size_t kFewestForSlice = 8;
constexpr double kSliceMargin = 4;
constexpr size_t kMostSorted = size_t{1} << 16;

// The distinct magnitudes of the finite nonzero elements, ascending. For a large tensor, a sample of them
// plus the largest.
std::vector<double> sizes_of(const Tensor& tensor) {
  std::vector<double> all;
  for (size_t i = 0, count = number_count(tensor); i < count; ++i) {
    const auto size = static_cast<double>(std::abs(number_at(tensor, i)));
    if (size > 0 && std::isfinite(size)) all.push_back(size);
  }
  // Collapse runs first, or a repeated mask value would crowd the other elements out of the sample.
  all.erase(std::unique(all.begin(), all.end()), all.end());
  if (all.empty()) return {};
  std::vector<double> sizes = {std::ranges::max(all)};
  for (size_t i = 0; i < all.size(); i += (all.size() / kMostSorted) | 1) sizes.push_back(all[i]);
  std::ranges::sort(sizes);
  sizes.erase(std::unique(sizes.begin(), sizes.end()), sizes.end());
  return sizes;
}

// The largest magnitude, ignoring mask values and outliers, which would hide errors in the rest. Magnitudes
// up to 1 are never outliers, since the errors of probabilities scale with the largest of them.
double range_of_sizes(std::vector<double> sizes) {
  if (sizes.empty()) return 0;
  // One element among many may be far below the others by chance.
  for (size_t below = sizes.size() > 4 ? 2 : 1; below < sizes.size(); ++below) {
    if (sizes[below] > kOutlierRatio * std::max(sizes[below - 1], 1.0)) sizes.resize(below);
  }
  return std::min(sizes.back(), std::max(kOutlierRatio * sizes[(sizes.size() - 1) / 2], 1.0));
}

Tolerance tolerance_of(const Tensor& expected, const Allowance& allowance) {
  const ElementType& type = element_type(expected.type);
  if (type.family == Family::kFloat || type.family == Family::kComplex) {
    const std::vector<double> sizes = sizes_of(expected);
    const double largest = sizes.empty() || sizes.back() >= kSmallestMask / 2 ? 0 : sizes.back();
    return {allowance.fraction, allowance.steps + std::max(allowance.fraction * range_of_sizes(sizes),
                                                           std::min(allowance.fraction, kResidue) * largest)};
  }
  if (!type.is_integer() || allowance.steps == 0 || number_count(expected) == 0) return {};
  long double least = number_at(expected, 0);
  long double most = least;
  for (size_t i = 1, count = number_count(expected); i < count; ++i) {
    least = std::min(least, number_at(expected, i));
    most = std::max(most, number_at(expected, i));
  }
  return {0, std::floor(allowance.steps + (allowance.fraction * static_cast<double>(most - least)))};
}

// Describes a systematic error among elements that are each within the tolerance. Empty if there is none.
std::string fault_of_the_whole(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance) {
  double shares = 0;
  double along = 0;
  double squares = 0;
  size_t counted = 0;
  for (size_t i = 0, count = number_count(expected); i < count; ++i) {
    const auto wanted = static_cast<double>(number_at(expected, i));
    if (!std::isfinite(wanted)) continue;
    const double error = static_cast<double>(number_at(actual, i)) - wanted;
    const double own_part = tolerance.relative * std::abs(wanted);
    if (error != 0) shares += std::abs(error) / (tolerance.absolute + own_part);
    ++counted;
    if (own_part > tolerance.absolute) continue;  // beyond the range
    along += error * wanted;
    squares += wanted * wanted;
  }
  if (counted >= kFewestForMean && shares > kMostMeanShare * static_cast<double>(counted)) {
    return fmt::format(
        "is off throughout: by {:.0f}% of rtol {:.3g} and atol {:.3g} on average, where rounding explains "
        "{:.0f}%",
        100 * shares / static_cast<double>(counted), tolerance.relative, tolerance.absolute,
        100 * kMostMeanShare);
  }
  if (counted >= kFewestForScale && tolerance.relative > kMostScaleError &&
      std::abs(along) > kMostScaleError * squares)
    return fmt::format("is {:.3g} times what it should be, on the whole", 1 + (along / squares));
  return "";
}

// Describes a slice along some axis that is too far off when judged by its own range. Empty if there is none.
std::string fault_of_a_slice(const Tensor& actual, const Tensor& expected, const Allowance& allowance) {
  if (element_type(expected.type).family != Family::kFloat) return "";
  const size_t count = number_count(expected);
  size_t inner = count;
  for (size_t axis = 0; axis < expected.shape.size() && count != 0; ++axis) {
    const auto length = static_cast<size_t>(expected.shape[axis]);
    inner /= length;
    if (length == 1 || count / length < kFewestForSlice) continue;
    std::vector<double> largest(length, 1);
    std::vector<double> worst(length, 0);
    for (size_t i = 0; i < count; ++i) {
      const auto wanted = static_cast<double>(number_at(expected, i));
      if (!std::isfinite(wanted)) continue;
      const size_t slice = i / inner % length;
      largest[slice] = std::max(largest[slice], std::abs(wanted));
      worst[slice] = std::max(worst[slice], std::abs(static_cast<double>(number_at(actual, i)) - wanted));
    }
    const double residue = std::min(allowance.fraction, kResidue) * std::ranges::max(largest);
    for (size_t slice = 0; slice < length; ++slice) {
      const double allowed = allowance.steps + residue + (allowance.fraction * kSliceMargin * largest[slice]);
      if (worst[slice] > allowed) {
        return fmt::format("is off by {:.3g} at index {} of axis {}, where no element is above {:.3g}",
                           worst[slice], slice, axis, largest[slice]);
      }
    }
  }
  return "";
}

}  // namespace

double range_of(const Tensor& tensor) { return range_of_sizes(sizes_of(tensor)); }

std::vector<Difference> compare_in_range(const Value& actual, const Value& expected,
                                         const Allowance& allowance) {
  if (actual == expected) return {};
  if (actual.kind != expected.kind || actual.type != expected.type || actual.type == WHITTLE_UNDEFINED ||
      actual.tensors.size() != expected.tensors.size()) {
    return compare_values({actual}, {expected}, Tolerance{});
  }
  std::vector<Difference> differences;
  for (size_t i = 0; i < actual.tensors.size(); ++i) {
    const std::string name = part_name(actual, i);
    const bool are_keys = holds_maps(actual) && i == kKeysOfMap;
    const Tolerance tolerance = are_keys ? Tolerance{} : tolerance_of(expected.tensors[i], allowance);
    const std::vector<Difference> found = compare_values(
        {tensor_value(name, actual.tensors[i])}, {tensor_value(name, expected.tensors[i])}, tolerance);
    if (!found.empty()) {
      differences.push_back(found[0]);
      differences.back().tolerance = tolerance;
      continue;
    }
    std::string fault = fault_of_the_whole(actual.tensors[i], expected.tensors[i], tolerance);
    if (fault.empty()) fault = fault_of_a_slice(actual.tensors[i], expected.tensors[i], allowance);
    if (!fault.empty()) differences.push_back({name, fault});
  }
  return differences;
}

}  // namespace tools
