#include "compare/distances.hpp"

#include <array>
#include <limits>

#if __has_include(<xtensor/containers/xadapt.hpp>)  // 0.26 moved the headers
#include <xtensor/containers/xadapt.hpp>
#include <xtensor/core/xmath.hpp>
#include <xtensor/core/xnoalias.hpp>
#else
#include <xtensor/xadapt.hpp>
#include <xtensor/xmath.hpp>
#include <xtensor/xnoalias.hpp>
#endif

namespace tools {
namespace {

template <typename Numbers>
auto view(Numbers& numbers) {
  return xt::adapt(numbers.data(), numbers.size(), xt::no_ownership(), std::array{numbers.size()});
}

}  // namespace

Distances measure_distances(std::span<const long double> actual, std::span<const long double> expected,
                            const Tolerance& tolerance) {
  constexpr long double kInfinity = std::numeric_limits<long double>::infinity();
  Distances distances{std::vector<long double>(actual.size()), std::vector<unsigned char>(actual.size())};
  const auto got = view(actual);
  const auto wanted = view(expected);
  auto errors = view(distances.errors);
  auto too_far = view(distances.too_far);
  const auto same = xt::equal(got, wanted) || (xt::isnan(got) && xt::isnan(wanted));
  const auto finite = xt::isfinite(got) && xt::isfinite(wanted);
  xt::noalias(errors) = xt::where(same, 0.0L, xt::where(finite, xt::abs(got - wanted), kInfinity));
  xt::noalias(too_far) =
      xt::isinf(errors) || errors > tolerance.absolute + (tolerance.relative * xt::abs(wanted));
  return distances;
}

}  // namespace tools
