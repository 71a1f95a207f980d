// The 8-bit kernels, whose results are exact. A new test is a line in a list of shapes.
#include "kernels/integer_depthwise.hpp"
#include "kernels/integer_gemm.hpp"
#include "kernels/simd/integer_gemm.hpp"
#include "kernels/simd/quantize.hpp"
#include "support.hpp"

namespace whittle::test {
namespace {

constexpr ByteCode kInput = {0x80, 77};
constexpr ByteCode kOutput = {0, 131};

int decoded(uint8_t byte, ByteCode code) { return (byte ^ code.flip) - code.zero; }
uint8_t encoded(float value, ByteCode code) {
  return static_cast<int>(std::clamp(std::nearbyint(value) + static_cast<float>(code.zero), 0.0F, 255.0F)) ^
         code.flip;
}

class Integers : public OnEveryIsa {
 protected:
  void SetUp() override { pool_.start(3); }

  template <size_t Rank>
  xt::xtensor<uint8_t, Rank> bytes(const std::array<size_t, Rank>& shape) {
    return xt::cast<uint8_t>(xt::cast<int>(random<Rank>(shape) * 1000));
  }

  ThreadPool pool_;
};

TEST_P(Integers, Gemm) {
  // Rows, depth, columns, and the largest weight if they are symmetric. Up to 64 they multiply as bytes on
  // AVX2, and at 65 that would saturate.
  const size_t shapes[][4] = {{1, 1, 1},        {4, 16, 32},       {5, 27, 17},       {2, 0, 3},
                              {49, 66, 65},     {131, 389, 70},    {7, 900, 24},      {1, 4, 1, 64},
                              {49, 68, 65, 64}, {131, 24, 17, 64}, {6, 3076, 19, 64}, {7, 8, 40, 65}};
  for (const auto& [rows, depth, columns, largest] : shapes) {
    SCOPED_TRACE(testing::Message() << rows << "x" << depth << "x" << columns);
    auto left = bytes<2>({rows, depth});
    auto right = bytes<2>({depth, columns});
    auto zeros = bytes<1>({columns});
    const ByteCode input = largest > 0 ? kOutput : kInput;
    if (largest > 0) {
      zeros.fill(128);
      for (uint8_t& weight : right.storage()) weight = 64 + weight % 129;
      right(0, 0) = right(1, 0) = 128 + largest;
      left(0, 0) = left(0, 1) = 255;
    }
    const xt::xtensor<float, 1> scales = random<1>({columns + kMostPanelWidth}) / 500;
    const auto offsets = random<1>({columns + kMostPanelWidth});
    const xt::xtensor<int32_t, 1> bias = xt::cast<int32_t>(offsets * 9000);
    auto sums = xt::xtensor<int32_t, 2>::from_shape({rows, columns});
    auto reals = xt::xtensor<float, 2>::from_shape({rows, columns});
    auto coded = xt::xtensor<uint8_t, 2>::from_shape({rows, columns});
    for (size_t row = 0; row < rows; ++row) {
      for (size_t column = 0; column < columns; ++column) {
        int32_t sum = bias(column);
        for (size_t k = 0; k < depth; ++k)
          sum += decoded(left(row, k), input) * (right(k, column) - zeros(column));
        // Kept apart from the addition, which the compiler might fuse with it.
        const volatile float scaled = static_cast<float>(sum) * scales(column);
        sums(row, column) = sum;
        reals(row, column) = scaled + offsets(column);
        coded(row, column) = encoded(scaled, kOutput);
      }
    }

    static constexpr int64_t kWholeRow = 0;
    IntegerProduct product = {
        .columns = static_cast<int64_t>(columns),
        .depth = static_cast<int64_t>(depth),
        .left = left.data(),
        .left_end = left.data() + left.size(),
        .windows = {{static_cast<int64_t>(rows)}, {static_cast<int64_t>(depth)}, {&kWholeRow, 1}},
        .codes = &input};
    const auto check = [&](IntegerGemm::Kernel kernel, const auto& expected) {
      const IntegerGemm gemm(GetParam(), kernel);
      std::vector<int8_t> packed(gemm.packed_size(product.depth, product.columns));
      gemm.pack(
          right.data(), product.depth, product.columns, product.columns, 1,
          [&](int64_t column) { return ByteCode{0, zeros(column)}; }, packed.data());
      product.packed_right = packed.data();
      for (const Workers workers : {Workers(), Workers(&pool_)}) {
        auto actual = expected;
        actual.fill(0);
        product.output = {actual.data(), product.columns, bias.data(),
                          scales.data(), offsets.data(),  kOutput};
        std::vector<int16_t> scratch(workers.count() * gemm.scratch_size(product.depth), 12345);
        gemm.multiply(workers, product, scratch.data());
        EXPECT_EQ(worst_difference(actual, expected), 0);
      }
    };
    check(WHITTLE_SIMD(GetParam(), IntegerGemmKernels, integer_panel), sums);
    check(WHITTLE_SIMD(GetParam(), IntegerGemmKernels, rescaled_panel), reals);
    check(WHITTLE_SIMD(GetParam(), IntegerGemmKernels, requantized_panel), coded);
  }
}

TEST_P(Integers, Depthwise) {
  // Side, channels, kernel, stride and padding.
  const int64_t shapes[][5] = {
      {1, 2, 3, 1, 1}, {7, 32, 3, 1, 1}, {9, 37, 5, 2, 2}, {6, 130, 2, 3, 0}, {60, 9, 3, 1, 3}};
  for (const auto& [side, channels, kernel, stride, padding] : shapes) {
    SCOPED_TRACE(testing::Message() << side << "x" << side << "x" << channels);
    const auto size = [](int64_t count) { return static_cast<size_t>(count); };
    const int64_t out_side = (side + 2 * padding - kernel) / stride + 1;
    const auto image = bytes<3>({size(side), size(side), size(channels)});
    const auto weights = bytes<3>({size(channels), size(kernel), size(kernel)});
    const auto zeros = bytes<1>({size(channels)});
    const xt::xtensor<float, 1> scales = random<1>({size(channels + kMostPanelWidth)}) / 200;
    const xt::xtensor<int32_t, 1> bias = xt::cast<int32_t>(random<1>({scales.size()}) * 9000);
    auto expected = xt::xtensor<uint8_t, 3>::from_shape({size(out_side), size(out_side), size(channels)});
    for (int64_t at = 0; at < out_side * out_side * channels; ++at) {
      const int64_t channel = at % channels;
      int32_t sum = bias(channel);
      for (int64_t tap = 0; tap < kernel * kernel; ++tap) {
        const int64_t y = at / channels / out_side * stride + tap / kernel - padding;
        const int64_t x = at / channels % out_side * stride + tap % kernel - padding;
        if (std::min(x, y) < 0 || std::max(x, y) >= side) continue;
        sum += decoded(image(y, x, channel), kInput) *
               (weights(channel, tap / kernel, tap % kernel) - zeros(channel));
      }
      expected.flat(at) = encoded(static_cast<float>(sum) * scales(channel), kOutput);
    }

    const ByteDepthwise depthwise(GetParam());
    const Tensor filters(DType::u8, {channels, 1, kernel, kernel}, weights.data());
    std::vector<int32_t> packed(depthwise.packed_size(filters.shape()));
    depthwise.pack(filters, Tensor(DType::u8, {channels}, zeros.data()), packed.data());
    xt::xtensor<uint8_t, 3> actual(expected.shape(), 0);
    const IntegerOutput output = {actual.data(), channels, bias.data(), scales.data(), nullptr, kOutput};
    ASSERT_TRUE(depthwise
                    .convolve(Workers(&pool_), {},
                              {1,
                               channels,
                               image.data(),
                               kInput,
                               {side, side},
                               {kernel, kernel},
                               {stride, stride},
                               {padding, padding},
                               {out_side, out_side},
                               1,
                               packed.data(),
                               output})
                    .ok());
    EXPECT_EQ(worst_difference(actual, expected), 0);
  }
}

TEST_P(Integers, Conversions) {
  for (const size_t count : {1, 7, 31, 32, 33, 64, 65, 200}) {
    // Quarters, half of which are ties.
    const xt::xtensor<float, 1> x = xt::round(random<1>({count}) * 500) / 4;
    xt::xtensor<uint8_t, 1> coded(x.shape(), 0);
    xt::xtensor<float, 1> restored(x.shape(), NAN);
    float range[2] = {};
    WHITTLE_SIMD(GetParam(), QuantizeKernels, quantize)(x.data(), 0.5F, kInput, coded.data(), count);
    WHITTLE_SIMD(GetParam(), QuantizeKernels, dequantize)(coded.data(), 0.5F, kInput, restored.data(), count);
    WHITTLE_SIMD(GetParam(), QuantizeKernels, widen_range)(x.data(), count, range);
    for (size_t i = 0; i < count; ++i) {
      EXPECT_EQ(coded(i), encoded(x(i) * 2, kInput));
      EXPECT_EQ(restored(i), static_cast<float>(decoded(coded(i), kInput)) / 2);
    }
    EXPECT_EQ(range[0], std::min(xt::amin(x)(), 0.0F));
    EXPECT_EQ(range[1], std::max(xt::amax(x)(), 0.0F));
  }
}

INSTANTIATE_TEST_SUITE_P(Isa, Integers, usable_isas(), isa_name);

}  // namespace
}  // namespace whittle::test
