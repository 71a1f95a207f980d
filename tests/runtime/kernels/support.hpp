#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <random>
#include <vector>

#if __has_include(<xtensor/containers/xtensor.hpp>)
#include <xtensor/containers/xtensor.hpp>
#else
#include <xtensor/xtensor.hpp>
#endif

#include "base/isa.hpp"

namespace whittle::test {

// A test that runs once for each instruction set that is built in and that this CPU has.
class OnEveryIsa : public testing::TestWithParam<Isa> {
 protected:
  template <size_t Rank>
  xt::xtensor<float, Rank> random(const std::array<size_t, Rank>& shape) {
    xt::xtensor<float, Rank> values(shape);
    for (float& value : values.storage()) value = std::uniform_real_distribution<float>(-1, 1)(generator_);
    return values;
  }

 private:
  std::mt19937 generator_{1};
};

inline auto usable_isas() {
  std::vector<Isa> usable;
  for (Isa isa : {WHITTLE_BUILT_ISAS}) {
    const Status status = choose_isa(name_of(isa), isa);
    if (status.ok()) usable.push_back(isa);
    status.discard();
  }
  return testing::ValuesIn(usable);
}

inline std::string isa_name(const testing::TestParamInfo<Isa>& info) { return name_of(info.param); }

// NaN if either has one.
template <class Actual, class Expected>
double worst_difference(const Actual& actual, const Expected& expected) {
  EXPECT_EQ(actual.shape(), expected.shape());
  double worst = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    const double difference = std::abs(actual.data()[i] - expected.data()[i]);
    if (std::isnan(difference)) return difference;
    worst = std::max(worst, difference);
  }
  return worst;
}

}  // namespace whittle::test
