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
// A number near a quantization boundary may round to the other side, and later layers spread that error. On
// random tokens, MiniLM in int8 ends up to a tenth of its range away from onnxruntime after 24 quantizers.
constexpr double kPerQuantization = 0.005;
constexpr int kMostQuantizations = 24;
constexpr double kMostSteps = 3;
constexpr double kStepsPerQuantization = 0.25;

Allowance allowance_for(whittle_type type, const Origin& origin) {
  const int quantizations = std::min(origin.quantizations, kMostQuantizations);
  const double of_quantizing = kPerQuantization * quantizations;
  const double steps = origin.step * std::min(1 + (kStepsPerQuantization * quantizations), kMostSteps);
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

bool is_coarse(const Origin& origin) {
  return origin.precision > 0 || origin.quantizations > 0 || origin.step > 0;
}

std::vector<Difference> compare_by_origin(const Value& actual, const Value& expected, const Origin& origin,
                                          const std::optional<Tolerance>& given) {
  if (given) return compare_values({actual}, {expected}, given);
  return compare_in_range(actual, expected, allowance_for(expected.type, origin));
}

}  // namespace tools
