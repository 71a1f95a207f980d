#include "compare/compare.hpp"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <limits>

#include "compare/describe.hpp"
#include "compare/ranged.hpp"
#include "values/element_type.hpp"

namespace tools {
namespace {

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr std::nullopt_t kExact = std::nullopt;

template <typename T>
Tensor tensor(whittle_type type, const std::vector<T>& elements, Shape shape = {}) {
  if (shape.empty()) shape = {std::ssize(elements)};
  return {type, shape, {reinterpret_cast<const char*>(elements.data()), elements.size() * sizeof(T)}};
}

Tensor floats(const std::vector<float>& elements, const Shape& shape = {}) {
  return tensor(WHITTLE_FLOAT32, elements, shape);
}

std::string report(const Values& actual, const Values& expected, const std::optional<Tolerance>& tolerance) {
  std::string text;
  for (const Difference& difference : compare_values(actual, expected, tolerance))
    text += difference_text(difference);
  return text;
}

std::string report(const Tensor& actual, const Tensor& expected, const std::optional<Tolerance>& tolerance) {
  return report(Values{tensor_value("y", actual)}, Values{tensor_value("y", expected)}, tolerance);
}

bool agree(const Tensor& actual, const Tensor& expected, const std::optional<Tolerance>& tolerance) {
  return report(actual, expected, tolerance).empty();
}

TEST(Compare, ReportsTheFirstAndTheWorstDifference) {
  std::vector<float> expected(10'000, 1);
  std::vector<float> actual = expected;
  actual[203] = 1.5F;
  actual[9'001] = -3;
  actual[9'999] = 2;
  EXPECT_EQ(report(floats(actual, {100, 100}), floats(expected, {100, 100}), kExact),
            "'y' differs in 3 of 10,000 elements\n"
            "  first at [2,3]: 1.5 instead of 1, off by 0.5\n"
            "  worst at [90,1]: -3 instead of 1, off by 4");
}

TEST(Compare, EveryBitCountsByDefault) {
  const Tensor other_nan = floats({std::bit_cast<float>(0x7fc00001U)});
  EXPECT_TRUE(agree(floats({kNan, 1}), floats({kNan, 1}), kExact));
  EXPECT_FALSE(agree(floats({std::nextafter(1.0F, 2.0F)}), floats({1}), kExact));
  EXPECT_FALSE(agree(floats({-0.0F}), floats({0.0F}), kExact));
  EXPECT_FALSE(agree(other_nan, floats({kNan}), kExact));
  EXPECT_TRUE(agree(floats({-0.0F}), floats({0.0F}), Tolerance{}));
  EXPECT_TRUE(agree(other_nan, floats({kNan}), Tolerance{}));
}

TEST(Compare, TheToleranceIsASumAndRelativeToTheExpectedValue) {
  const Tolerance tolerance{.relative = 0.25, .absolute = 1};
  EXPECT_TRUE(agree(floats({11}), floats({8}), tolerance));
  EXPECT_FALSE(agree(floats({11.001F}), floats({8}), tolerance));
  EXPECT_TRUE(agree(floats({8}), floats({11.001F}), tolerance));
}

TEST(Compare, NoToleranceCoversANanOrAnInfinity) {
  const Tolerance huge{.relative = 1e30, .absolute = 1e30};
  EXPECT_FALSE(agree(floats({kNan}), floats({1}), huge));
  EXPECT_FALSE(agree(floats({1}), floats({kNan}), huge));
  EXPECT_FALSE(agree(floats({1}), floats({kInfinity}), huge));
  EXPECT_FALSE(agree(floats({-kInfinity}), floats({kInfinity}), huge));
  EXPECT_TRUE(agree(floats({kInfinity, 1}), floats({kInfinity, 2}), Tolerance{.absolute = 1}));
}

TEST(Compare, IntegersAreNotRoundedAndGetNoRelativeTolerance) {
  const Tensor large = tensor<int64_t>(WHITTLE_INT64, {9'007'199'254'740'993});
  const Tensor less = tensor<int64_t>(WHITTLE_INT64, {9'007'199'254'740'992});
  EXPECT_NE(report(large, less, Tolerance{.relative = 0.1})
                .find("9007199254740993 instead of 9007199254740992, off by 1"),
            std::string::npos);
  EXPECT_TRUE(agree(large, less, Tolerance{.absolute = 1}));
  EXPECT_FALSE(agree(tensor<uint8_t>(WHITTLE_BOOL, {1}), tensor<uint8_t>(WHITTLE_BOOL, {0}),
                     Tolerance{.absolute = 1}));
}

TEST(Compare, SeesBothHalvesOfAComplexNumber) {
  EXPECT_NE(report(tensor<float>(WHITTLE_COMPLEX64, {1, 2, 3, 5}, {2}),
                   tensor<float>(WHITTLE_COMPLEX64, {1, 2, 3, 4}, {2}), Tolerance{})
                .find("first at [1]: (3, 5) instead of (3, 4), off by 1"),
            std::string::npos);
}

TEST(Compare, AWideAllowanceCoversNoiseButNotAnotherScale) {
  std::vector<float> expected;
  std::vector<float> noisy;
  std::vector<float> scaled;
  for (int i = 0; i < 2000; ++i) {
    expected.push_back(std::sin(static_cast<float>(i)));
    noisy.push_back(expected.back() * (i % 2 == 0 ? 1.08F : 0.92F));
    scaled.push_back(expected.back() * 1.08F);
  }
  const auto differences = [&](const std::vector<float>& actual) {
    return compare_in_range(tensor_value("y", floats(actual)), tensor_value("y", floats(expected)), {0.12});
  };
  EXPECT_TRUE(differences(noisy).empty());
  EXPECT_EQ(differences(scaled).at(0).mismatch, "is 1.08 times what it should be, on the whole");
}

TEST(Compare, Strings) {
  EXPECT_EQ(report(Tensor{WHITTLE_STRING, {2}, "", {"a", "b\n"}}, Tensor{WHITTLE_STRING, {2}, "", {"a", "b"}},
                   Tolerance{1, 1}),
            "'y' differs in 1 of 2 elements\n"
            "  first at [1]: \"b\\x0a\" instead of \"b\"\n"
            "  worst at [1]: \"b\\x0a\" instead of \"b\"");
}

TEST(Compare, NamesKindsTypesAndShapes) {
  const Value y = tensor_value("y", floats({0, 0}));
  const Value pair{"y", ValueKind::kSequence, WHITTLE_FLOAT32, {floats({0}), floats({0})}};
  const Value uneven{"y", ValueKind::kSequence, WHITTLE_FLOAT32, {floats({0}), floats({0, 0})}};
  EXPECT_EQ(report(floats({0, 0}, {1, 2}), floats({0, 0}), kExact), "'y' is [1,2] instead of [2]");
  EXPECT_EQ(report(tensor<int32_t>(WHITTLE_INT32, {0}), floats({0}), kExact),
            "'y' is int32 instead of float32");
  EXPECT_EQ(report(Values{tensor_value("z", floats({0, 0}))}, Values{y}, kExact),
            "'y' is named 'z' instead of 'y'");
  EXPECT_EQ(report(Values{}, Values{y}, kExact), "'y' is missing");
  EXPECT_EQ(report(Values{y}, Values{}, kExact), "'y' is not expected");
  EXPECT_EQ(report(Values{{"y", ValueKind::kEmptyOptional}}, Values{pair}, kExact),
            "'y' is an empty optional instead of a sequence of 2");
  EXPECT_EQ(report(Values{uneven}, Values{pair}, kExact), "'y/1' is [2] instead of [1]");
}

// The largest and smallest numbers are those that ONNX documents for each type.
TEST(ElementType, DecodesTheEdgesOfNarrowTypes) {
  const auto decoded = [](whittle_type type, uint16_t bits) {
    return static_cast<double>(number_at(tensor<uint16_t>(type, {bits}), 0));
  };
  EXPECT_EQ(decoded(WHITTLE_FLOAT16, 0x7bff), 65504);
  EXPECT_EQ(decoded(WHITTLE_FLOAT16, 0x0001), 0x1p-24);
  EXPECT_EQ(decoded(WHITTLE_FLOAT16, 0xfc00), -kInfinity);
  EXPECT_EQ(decoded(WHITTLE_BFLOAT16, 0xbfc0), -1.5);
  EXPECT_EQ(decoded(WHITTLE_FLOAT8_E4M3FN, 0x7e), 448);
  EXPECT_EQ(decoded(WHITTLE_FLOAT8_E4M3FN, 0x01), 0x1p-9);
  EXPECT_EQ(decoded(WHITTLE_FLOAT8_E4M3FNUZ, 0x7f), 240);
  EXPECT_EQ(decoded(WHITTLE_FLOAT8_E5M2, 0x7b), 57344);
  EXPECT_EQ(decoded(WHITTLE_FLOAT8_E5M2FNUZ, 0x01), 0x1p-17);
  EXPECT_EQ(decoded(WHITTLE_FLOAT4_E2M1, 0xf), -6);
  EXPECT_EQ(decoded(WHITTLE_FLOAT8_E8M0, 0x00), 0x1p-127);
  EXPECT_EQ(decoded(WHITTLE_INT4, 0x8), -8);
  EXPECT_EQ(decoded(WHITTLE_INT2, 0x3), -1);
  EXPECT_TRUE(std::isnan(decoded(WHITTLE_FLOAT8_E4M3FN, 0xff)));
  EXPECT_TRUE(std::isnan(decoded(WHITTLE_FLOAT8_E5M2FNUZ, 0x80)));
}

}  // namespace
}  // namespace tools
