// Elementwise and normalizing rows against the C library in double precision.
#include "kernels/rows.hpp"

#include "kernels/convert.hpp"
#include "kernels/simd/casts.hpp"
#include "kernels/simd/folds.hpp"
#include "kernels/simd/normalize.hpp"
#include "kernels/simd/rows.hpp"
#include "support.hpp"

namespace whittle::test {
namespace {

constexpr size_t kLengths[] = {1, 3, 4, 7, 8, 15, 17, 33, 64, 67, 389};
constexpr float kParameters[] = {0.25F, 0.75F};

double logistic(double x) { return 1 / (1 + std::exp(-x)); }
double softplus(double x) { return std::log1p(std::exp(x)); }

// Numbers of both signs and of every magnitude, halves, multiples of pi / 2, and the special ones.
std::vector<float> awkward_numbers() {
  std::vector<float> sizes{0, 1, 0x1p23F - 0.5F, 0x1p31F, INFINITY, NAN, __FLT_MAX__, __FLT_DENORM_MIN__};
  for (float size = 1e-42F; size < 1e38F; size *= 1.03F) sizes.push_back(size);
  for (int n = 1; n < 6000; ++n)
    sizes.insert(sizes.end(), {static_cast<float>(n * M_PI / 2), static_cast<float>(n) / 2});
  std::vector<float> numbers;
  for (const float size : sizes) numbers.insert(numbers.end(), {size, -size});
  return numbers;
}

// Within this many units in the last place, and with the same sign even if that is of a zero.
testing::AssertionResult is_near(float actual, double exact, double units) {
  const auto rounded = static_cast<float>(exact);
  const bool near =
      actual == rounded || std::abs(actual - exact) <= units * std::max(0x1p-23 * std::abs(exact), 0x1p-149);
  if (std::isnan(exact) ? std::isnan(actual) : near && std::signbit(actual) == std::signbit(rounded))
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << actual << " is not " << exact;
}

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
      {"leaky_relu", WHITTLE_SIMD(isa, RowKernels, leaky_relu), [](double x) { return x < 0 ? x / 4 : x; },
       0},
      {"elu", WHITTLE_SIMD(isa, RowKernels, elu),
       [](double x) { return 0.75 * (x < 0 ? std::expm1(x) / 4 : x); }, 2e-8},
      {"softplus", WHITTLE_SIMD(isa, RowKernels, softplus), softplus, 3e-45},
      {"mish", WHITTLE_SIMD(isa, RowKernels, mish), [](double x) { return x * std::tanh(softplus(x)); },
       3e-43},
      {"absolute", WHITTLE_SIMD(isa, RowKernels, absolute), [](double x) { return std::abs(x); }, 0},
      {"negate", WHITTLE_SIMD(isa, RowKernels, negate), [](double x) { return -x; }, 0},
      {"sin", WHITTLE_SIMD(isa, RowKernels, sin), [](double x) { return std::sin(x); }, 0},
      {"cos", WHITTLE_SIMD(isa, RowKernels, cos), [](double x) { return std::cos(x); }, 0},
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
      {WHITTLE_SIMD(isa, RowKernels, leak), [](float a, float b) { return a < 0 ? a * b : a; }},
      {WHITTLE_SIMD(isa, RowKernels, least), [](float a, float b) { return std::min(a, b); }},
      {WHITTLE_SIMD(isa, RowKernels, greatest), [](float a, float b) { return std::max(a, b); }}};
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

TEST_P(Rows, ElementaryFunctionsHoldEverywhere) {
  const Isa isa = GetParam();
  const std::vector<float> x = awkward_numbers();
  const std::tuple<UnaryRow, double (*)(double), double> rows[] = {
      {WHITTLE_SIMD(isa, RowKernels, sin), [](double v) { return std::sin(v); }, 3},
      {WHITTLE_SIMD(isa, RowKernels, cos), [](double v) { return std::cos(v); }, 3},
      {WHITTLE_SIMD(isa, RowKernels, log), [](double v) { return std::log(v); }, 2},
      {WHITTLE_SIMD(isa, RowKernels, root), [](double v) { return std::sqrt(v); }, 0},
      {WHITTLE_SIMD(isa, RowKernels, reciprocal), [](double v) { return 1 / v; }, 0},
      {WHITTLE_SIMD(isa, RowKernels, floor), [](double v) { return std::floor(v); }, 0},
      {WHITTLE_SIMD(isa, RowKernels, ceil), [](double v) { return std::ceil(v); }, 0},
      {WHITTLE_SIMD(isa, RowKernels, round), [](double v) { return std::rint(v); }, 0}};
  std::vector<float> y(x.size());
  for (const auto& [row, exact, units] : rows) {
    row(x.data(), y.data(), x.size(), nullptr);
    for (size_t i = 0; i < x.size(); ++i) ASSERT_TRUE(is_near(y[i], exact(x[i]), units)) << "for " << x[i];
  }
  for (const float exponent : {2.0F, 3.0F, 4.0F, 0.5F, -0.5F, 0.3F, -3.9F, 3.99F, 7.5F, 0.0F, NAN}) {
    WHITTLE_SIMD(isa, RowKernels, power)(x.data(), 1, &exponent, 0, y.data(), x.size());
    for (size_t i = 0; i < x.size(); ++i)
      ASSERT_TRUE(is_near(y[i], std::pow(double{x[i]}, double{exponent}), 4)) << x[i] << "^" << exponent;
  }
}

template <class From, class To>
void expect_as_scalar_cast(UnaryRow row, const std::vector<From>& x) {
  std::vector<char> actual(x.size() * sizeof(To));
  std::vector<char> expected(actual.size());
  row(x.data(), actual.data(), x.size(), nullptr);
  convert_row<From, To>(x.data(), expected.data(), x.size(), {});
  EXPECT_TRUE(actual == expected) << name_of(dtype_of<From>) << " to " << name_of(dtype_of<To>);
}

TEST_P(Rows, CastsGiveTheBitsOfTheScalarOnes) {
  const Isa isa = GetParam();
  expect_as_scalar_cast<float, int32_t>(WHITTLE_SIMD(isa, CastKernels, to_i32), awkward_numbers());
  expect_as_scalar_cast<float, uint8_t>(WHITTLE_SIMD(isa, CastKernels, to_u8), awkward_numbers());
  expect_as_scalar_cast<float, bool>(WHITTLE_SIMD(isa, CastKernels, to_bool), awkward_numbers());
  std::vector<int32_t> words{INT32_MIN, INT32_MAX};
  for (int64_t n = -1000; n <= 1000; ++n) words.push_back(static_cast<int32_t>(n * n * n));
  expect_as_scalar_cast<int32_t, float>(WHITTLE_SIMD(isa, CastKernels, from_i32), words);
  expect_as_scalar_cast<uint8_t, float>(WHITTLE_SIMD(isa, CastKernels, from_u8),
                                        {words.begin(), words.end()});
}

TEST_P(Rows, FoldsOfAnyWidthAndManyTaps) {
  const Isa isa = GetParam();
  const std::pair<FoldRows, double (*)(double, double)> folds[] = {
      {WHITTLE_SIMD(isa, FoldKernels, add), [](double a, double b) { return a + b; }},
      {WHITTLE_SIMD(isa, FoldKernels, larger), [](double a, double b) { return std::max(a, b); }},
      {WHITTLE_SIMD(isa, FoldKernels, greatest), [](double a, double b) { return std::max(a, b); }},
      {WHITTLE_SIMD(isa, FoldKernels, least), [](double a, double b) { return std::min(a, b); }}};
  for (const auto& [fold, combine] : folds) {
    for (const size_t length : kLengths) {
      for (const size_t taps : {1, 3, 64, 130}) {
        const auto x = random<3>({2, taps, length});
        std::vector<float> y(2 * (length + 1), 42);
        const auto width = static_cast<int64_t>(length);
        const auto depth = static_cast<int64_t>(taps);
        fold({x.data(), y.data(), width, depth, width, 1, 2, depth * width, width + 1});
        for (size_t at = 0; at < y.size(); ++at) {
          const size_t row = at / (length + 1);
          const size_t column = at % (length + 1);
          double expected = column < length ? x(row, 0, column) : 42;
          for (size_t tap = 1; tap < taps && column < length; ++tap)
            expected = combine(expected, x(row, tap, column));
          ASSERT_NEAR(y[at], expected, 2e-5) << length << " " << taps;
        }
      }
    }
  }
}

TEST_P(Rows, PeaksAreFoundAtEveryPlace) {
  const auto peak = WHITTLE_SIMD(GetParam(), FoldKernels, peak);
  const auto find = WHITTLE_SIMD(GetParam(), FoldKernels, find);
  for (const size_t length : kLengths) {
    for (size_t place = 0; place < length; ++place) {
      const float sign = place % 2 == 0 ? 1 : -1;
      xt::xtensor<float, 1> x = random<1>({length}) - 9 * sign;
      EXPECT_EQ(find(x.data(), length, sign, -2), length);
      x(place) = -2 * sign;
      EXPECT_EQ(peak(x.data(), length, sign), -2);
      EXPECT_EQ(find(x.data(), length, sign, -2), place);
      x(place) = NAN;
      EXPECT_TRUE(std::isnan(peak(x.data(), length, sign)));
      EXPECT_EQ(find(x.data(), length, sign, 0), place);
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
