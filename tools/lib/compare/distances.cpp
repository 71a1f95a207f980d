#include "compare/distances.hpp"

#include <algorithm>
#include <array>
#include <limits>

#if __has_include(<xtensor/containers/xadapt.hpp>)  // 0.26 moved the headers
#include <xtensor/containers/xadapt.hpp>
#include <xtensor/core/xmath.hpp>
#else
#include <xtensor/xadapt.hpp>
#include <xtensor/xmath.hpp>
#endif

namespace tools {
namespace {

template <typename Numbers>
auto view(Numbers& numbers) {
  return xt::adapt(numbers.data(), numbers.size(), xt::no_ownership(), std::array{numbers.size()});
}

// Copies element by element, because xtensor's assignment triggers a false out-of-bounds warning in g++ 14.
template <typename Expression, typename Numbers>
void evaluate(const Expression& expression, Numbers& numbers) {
  std::copy(expression.begin(), expression.end(), numbers.begin());
}

}  // namespace

Distances measure_distances(std::span<const long double> actual, std::span<const long double> expected,
                            const Tolerance& tolerance) {
  constexpr long double kInfinity = std::numeric_limits<long double>::infinity();
  Distances distances{std::vector<long double>(actual.size()), std::vector<unsigned char>(actual.size())};
  const auto got = view(actual);
  const auto wanted = view(expected);
  const auto errors = view(distances.errors);
  const auto same = xt::equal(got, wanted) || (xt::isnan(got) && xt::isnan(wanted));
  const auto finite = xt::isfinite(got) && xt::isfinite(wanted);
  evaluate(xt::where(same, 0.0L, xt::where(finite, xt::abs(got - wanted), kInfinity)), distances.errors);
  evaluate(xt::isinf(errors) || errors > tolerance.absolute + (tolerance.relative * xt::abs(wanted)),
           distances.too_far);
  return distances;
}

}  // namespace tools
