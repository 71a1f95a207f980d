// Elementwise and normalizing rows against the C library in double precision.
#include "kernels/rows.hpp"

#include "kernels/simd/normalize.hpp"
#include "kernels/simd/rows.hpp"
#include "support.hpp"

namespace whittle::test {
namespace {

constexpr size_t kLengths[] = {1, 3, 4, 7, 8, 15, 17, 33, 64, 67, 389};
constexpr float kParameters[] = {0.25F, 0.75F};

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

using Rows = OnEveryIsa;

struct Unary {
  const char* name;
  UnaryRow row;
  double (*exact)(double);
  // Added to a relative error of four units in the last place.
  double absolute;
};

std::vector<Unary> unary_rows(Isa isa) {
  return {
      {"clamp", WHITTLE_SIMD(isa, RowKernels, clamp), [](double x) { return clamp(x, 0.25, 0.75); }, 0},
      {"exp", WHITTLE_SIMD(isa, RowKernels, exp), [](double x) { return std::exp(x); }, 2e-45},
      {"erf", WHITTLE_SIMD(isa, RowKernels, erf), [](double x) { return std::erf(x); }, 0},
      {"tanh", WHITTLE_SIMD(isa, RowKernels, tanh), [](double x) { return std::tanh(x); }, 0},
      {"sigmoid", WHITTLE_SIMD(isa, RowKernels, sigmoid), logistic, 1e-38},
      {"swish", WHITTLE_SIMD(isa, RowKernels, swish), [](double x) { return x * logistic(x / 4); }, 0},
      {"gelu", WHITTLE_SIMD(isa, RowKernels, gelu),
       [](double x) { return x * std::erfc(-x / std::sqrt(2)) / 2; }, 6e-8},
      {"gelu_tanh", WHITTLE_SIMD(isa, RowKernels, gelu_tanh),
       [](double x) { return x * (1 + std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) / 2; },
       6e-8},
      {"hard_sigmoid", WHITTLE_SIMD(isa, RowKernels, hard_sigmoid),
       [](double x) { return clamp(x / 4 + 0.75, 0, 1); }, 0},
      {"hard_swish", WHITTLE_SIMD(isa, RowKernels, hard_swish),
       [](double x) { return x * clamp(x / 6 + 0.5, 0, 1); }, 2e-7},
  };
}

TEST_P(Rows, UnaryRowsAreAccurateFromTinyToHuge) {
  std::vector<float> x{0};
  for (float size = 1e-20F; size < 110; size *= size < 1e-3F ? 1.5F : 1.001F)
    x.insert(x.end(), {-size, min(size, 88.0F)});
  for (const Unary& unary : unary_rows(GetParam())) {
    std::vector<float> y(x.size());
    unary.row(x.data(), y.data(), x.size(), kParameters);
    for (size_t i = 0; i < x.size(); ++i) {
      const double exact = unary.exact(x[i]);
      ASSERT_NEAR(y[i], exact, 0x4p-23 * std::abs(exact) + unary.absolute) << unary.name << " of " << x[i];
    }
  }
}

TEST_P(Rows, UnaryRowsKeepNaNAndGiveTheSameBitsAtAnyLength) {
  const auto x = random<1>({400});
  for (const Unary& unary : unary_rows(GetParam())) {
    float nan = NAN;
    unary.row(&nan, &nan, 1, kParameters);
    EXPECT_TRUE(std::isnan(nan)) << unary.name;
    std::vector<float> whole(x.size());
    unary.row(x.data(), whole.data(), x.size(), kParameters);
    for (const size_t length : kLengths) {
      std::vector<float> part(length + 1, 42);
      unary.row(x.data(), part.data(), length, kParameters);
      EXPECT_TRUE(std::equal(part.begin(), part.end() - 1, whole.begin())) << unary.name << " " << length;
      EXPECT_EQ(part.back(), 42);
    }
  }
}

TEST_P(Rows, BinaryRows) {
  const Isa isa = GetParam();
  const std::pair<BinaryRow, float (*)(float, float)> rows[] = {
      {WHITTLE_SIMD(isa, RowKernels, add), [](float a, float b) { return a + b; }},
      {WHITTLE_SIMD(isa, RowKernels, subtract), [](float a, float b) { return a - b; }},
      {WHITTLE_SIMD(isa, RowKernels, multiply), [](float a, float b) { return a * b; }},
      {WHITTLE_SIMD(isa, RowKernels, divide), [](float a, float b) { return a / b; }},
      {WHITTLE_SIMD(isa, RowKernels, larger), [](float a, float b) { return std::max(a, b); }}};
  for (const auto& [row, exact] : rows) {
    for (const size_t length : kLengths) {
      const auto a = random<1>({length});
      const auto b = random<1>({length});
      for (size_t steps = 0; steps < 4; ++steps) {
        std::vector<float> y(length);
        row(a.data(), steps / 2, b.data(), steps % 2, y.data(), length);
        for (size_t i = 0; i < length; ++i) ASSERT_EQ(y[i], exact(a(i * (steps / 2)), b(i * (steps % 2))));
      }
    }
  }
}

TEST_P(Rows, MaskedSoftmax) {
  const auto softmax = WHITTLE_SIMD(GetParam(), NormKernels, masked_softmax);
  for (const size_t length : kLengths) {
    const auto x = random<1>({length});
    auto mask = random<1>({length});
    for (size_t i = 1; i < length; i += 3) mask(i) = -INFINITY;
    xt::xtensor<double, 1> expected = xt::exp(x * 8.0 + mask);
    expected /= std::accumulate(expected.begin(), expected.end(), 0.0);
    xt::xtensor<float, 1> y(x.shape());
    EXPECT_TRUE(softmax(x.data(), 8, mask.data(), y.data(), length));
    EXPECT_LE(worst_difference(y, expected), 5e-7) << length;
    for (size_t i = 1; i < length; i += 3) EXPECT_EQ(y(i), 0);
    mask.fill(-INFINITY);
    EXPECT_FALSE(softmax(x.data(), 8, mask.data(), y.data(), length));
  }
}

TEST_P(Rows, LayerNormFarFromZero) {
  for (const size_t length : kLengths) {
    const xt::xtensor<float, 1> x = random<1>({length}) + 100;
    const auto scale = random<1>({length});
    const auto bias = random<1>({length});
    const double mean = std::accumulate(x.begin(), x.end(), 0.0) / static_cast<double>(length);
    const xt::xtensor<double, 1> centred = x - mean;
    const double variance = std::inner_product(centred.begin(), centred.end(), centred.begin(), 0.0) /
                            static_cast<double>(length);
    const xt::xtensor<double, 1> expected = centred / std::sqrt(variance + 0.01) * scale + bias;
    xt::xtensor<float, 1> y(x.shape());
    float statistics[2];
    WHITTLE_SIMD(GetParam(), NormKernels, layer_norm)(x.data(), scale.data(), bias.data(), 0.01F, y.data(),
                                                      length, statistics);
    // The mean of numbers near 100 is good to a few times 8e-6.
    EXPECT_LE(worst_difference(y, expected), 1e-4) << length;
    EXPECT_NEAR(statistics[0], mean, 4e-5);
  }
}

INSTANTIATE_TEST_SUITE_P(Isa, Rows, usable_isas(), isa_name);

}  // namespace
}  // namespace whittle::test
