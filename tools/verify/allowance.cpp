#include "verify/allowance.hpp"

#include <algorithm>

#include "values/element_type.hpp"

namespace tools {
namespace {

// Fractions of an output's range. Deep f32 networks differ by about 1e-5.
constexpr double kSingle = 1e-4;
constexpr double kDouble = 1e-6;  // attributes and some kernels' constants are f32 even there
// Errors add up along a path, but soon stop growing, since each layer also averages those before it.
constexpr int kMostRoundings = 8;
constexpr double kMostForNarrowFloats = 0.125;
// A number near a step of quantization may land on its other side, and later layers spread that.
constexpr double kPerQuantization = 0.005;
constexpr int kMostQuantizations = 8;
constexpr double kStepsPerQuantization = 0.25;

Allowance allowance_for(whittle_type type, const Origin& origin) {
  const int quantizations = std::min(origin.quantizations, kMostQuantizations);
  const double of_quantizing = kPerQuantization * quantizations;
  const double steps = origin.step * (1 + (kStepsPerQuantization * quantizations));
  if (type != WHITTLE_UNDEFINED && element_type(type).is_integer()) {
    const bool sums_quantized =
        origin.node != nullptr && origin.node->op.ends_with("Integer") && quantizations > 0;
    return {of_quantizing, sums_quantized ? 1 : steps};
  }
  const double of_narrow_floats =
      std::min(origin.precision * (1 + std::min(origin.roundings, kMostRoundings)), kMostForNarrowFloats);
  const bool is_double = (type == WHITTLE_FLOAT64 || type == WHITTLE_COMPLEX128) && !origin.single;
  return {std::max({is_double ? kDouble : kSingle, of_narrow_floats, of_quantizing}), steps};
}

}  // namespace

std::vector<Difference> compare_by_origin(const Value& actual, const Value& expected, const Origin& origin) {
  return compare_in_range(actual, expected, allowance_for(expected.type, origin));
}

}  // namespace tools
