// The 8-bit kernels, whose results are exact. A new test is a line in a list of shapes.
#include "kernels/integer_depthwise.hpp"
#include "kernels/integer_gemm.hpp"
#include "kernels/simd/byte_rows.hpp"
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
  const size_t shapes[][4] = {{1, 1, 1},          {4, 16, 32},       {5, 27, 17},         {2, 0, 3},
                              {49, 66, 65},       {131, 389, 70},    {7, 900, 24},        {1, 4, 1, 64},
                              {49, 68, 65, 64},   {131, 24, 17, 64}, {6, 3076, 19, 64},   {7, 8, 40, 65},
                              {14, 72, 128, 127}, {15, 21, 96, 127}, {300, 2400, 33, 127}};
  for (const auto& [rows, depth, columns, largest] : shapes) {
    SCOPED_TRACE(testing::Message() << rows << "x" << depth << "x" << columns);
    auto left = bytes<2>({rows, depth});
    auto right = bytes<2>({depth, columns});
    auto zeros = bytes<1>({columns});
    const ByteCode input = largest > 0 ? kOutput : kInput;
    if (largest > 0) {
      zeros.fill(128);
      const size_t most = largest == 65 ? 64 : largest;
      for (uint8_t& weight : right.storage()) weight = 128 - most + weight % (2 * most + 1);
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
    const auto check = [&](WriteSums write, const auto& expected) {
      const IntegerGemm gemm(GetParam(), write);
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
    check(WHITTLE_SIMD(GetParam(), IntegerGemmKernels, write_integers), sums);
    check(WHITTLE_SIMD(GetParam(), IntegerGemmKernels, write_floats), reals);
    check(WHITTLE_SIMD(GetParam(), IntegerGemmKernels, write_bytes), coded);
  }
}

TEST_P(Integers, Depthwise) {
  // Side, channels, kernel, stride, padding, dilation, and whether the weights are symmetric, which lets them
  // multiply as bytes.
  const int64_t shapes[][7] = {{1, 2, 3, 1, 1, 1},     {7, 32, 3, 1, 1, 1},     {9, 37, 5, 2, 2, 1},
                               {6, 130, 2, 3, 0, 1},   {60, 9, 3, 1, 3, 1},     {9, 5, 3, 1, 2, 2},
                               {1, 2, 3, 1, 1, 1, 1},  {60, 33, 3, 2, 1, 1, 1}, {9, 37, 5, 1, 2, 1, 1},
                               {11, 8, 3, 1, 2, 2, 1}, {14, 8, 5, 2, 3, 3, 1},  {9, 8, 2, 1, 0, 5, 1}};
  for (const auto& [side, channels, kernel, stride, padding, dilation, symmetric] : shapes) {
    SCOPED_TRACE(testing::Message() << side << "x" << side << "x" << channels);
    const auto size = [](int64_t count) { return static_cast<size_t>(count); };
    const int64_t out_side = (side + 2 * padding - (kernel - 1) * dilation - 1) / stride + 1;
    const auto image = bytes<3>({size(side), size(side), size(channels)});
    const auto weights = bytes<3>({size(channels), size(kernel), size(kernel)});
    auto zeros = bytes<1>({size(channels)});
    if (symmetric != 0) zeros.fill(128);
    const xt::xtensor<float, 1> scales = random<1>({size(channels + kMostPanelWidth)}) / 200;
    const xt::xtensor<int32_t, 1> bias = xt::cast<int32_t>(random<1>({scales.size()}) * 9000);
    auto expected = xt::xtensor<uint8_t, 3>::from_shape({size(out_side), size(out_side), size(channels)});
    for (int64_t at = 0; at < out_side * out_side * channels; ++at) {
      const int64_t channel = at % channels;
      int32_t sum = bias(channel);
      for (int64_t tap = 0; tap < kernel * kernel; ++tap) {
        const int64_t y = at / channels / out_side * stride + tap / kernel * dilation - padding;
        const int64_t x = at / channels % out_side * stride + tap % kernel * dilation - padding;
        if (std::min(x, y) < 0 || std::max(x, y) >= side) continue;
        sum += decoded(image(y, x, channel), kInput) *
               (weights(channel, tap / kernel, tap % kernel) - zeros(channel));
      }
      expected.flat(at) = encoded(static_cast<float>(sum) * scales(channel), kOutput);
    }

    const Tensor filters(DType::u8, {channels, 1, kernel, kernel}, weights.data());
    const Tensor zero_points(DType::u8, {channels}, zeros.data());
    const ByteDepthwise depthwise(GetParam(), filters, zero_points, dilation, dilation);
    std::vector<int32_t> packed(depthwise.packed_size(channels));
    depthwise.pack(filters, zero_points, packed.data());
    xt::xtensor<uint8_t, 3> actual(expected.shape(), 0);
    const IntegerOutput output = {actual.data(), channels, bias.data(), scales.data(), nullptr, kOutput};
    ASSERT_TRUE(depthwise
                    .convolve(Workers(&pool_), {},
                              {1,
                               channels,
                               image.data(),
                               kInput,
                               {side, side},
                               {stride, stride},
                               {padding, padding},
                               {out_side, out_side},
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

TEST_P(Integers, Tables) {
  const auto table = bytes<1>({256});
  for (const int64_t count : {1, 31, 32, 33, 256, 300}) {
    std::vector<uint8_t> row(count + 1, 7);
    for (int64_t i = 0; i < count; ++i) row[i] = static_cast<uint8_t>(37 * i);
    WHITTLE_SIMD(GetParam(), ByteRowKernels, look_up)(row.data(), table.data(), row.data(), count);
    for (int64_t i = 0; i < count; ++i) EXPECT_EQ(row[i], table(37 * i % 256));
    EXPECT_EQ(row.back(), 7);
  }
}

TEST_P(Integers, SumsAndProducts) {
  const ByteScale scale = {0.03F, kInput};
  for (const size_t count : {1, 63, 64, 65, 200}) {
    const auto a = bytes<1>({count});
    const auto b = bytes<1>({count});
    const auto reals = random<1>({count});
    // The bits choose a product, an operand that repeats, and one of f32.
    for (int kind = 0; kind < 8; ++kind) {
      const ByteCombination how = {(kind & 1) != 0, -1.5F, 4, {0.02F, kOutput}};
      const int64_t step = (kind & 2) != 0 ? 0 : 1;
      const bool is_real = (kind & 4) != 0;
      std::vector<uint8_t> actual(count);
      WHITTLE_SIMD(GetParam(), ByteRowKernels, combine)(
          how, {a.data(), 1, &scale},
          is_real ? ByteOperand{reals.data(), step, nullptr} : ByteOperand{b.data(), step, &scale},
          actual.data(), static_cast<int64_t>(count));
      for (size_t i = 0; i < count; ++i) {
        const volatile float p = static_cast<float>(decoded(a(i), kInput)) * scale.scale;
        const volatile float q =
            is_real ? reals(i * step) : static_cast<float>(decoded(b(i * step), kInput)) * scale.scale;
        EXPECT_EQ(actual[i],
                  encoded(std::clamp(how.multiplies ? p * q : p + q, how.low, how.high) / 0.02F, kOutput));
      }
    }
  }
}

TEST_P(Integers, Pools) {
  for (const int64_t channels : {1, 8, 32, 45, 64, 100}) {
    // The window is the first four pixels of each line.
    const auto image = bytes<3>({2, 5, static_cast<size_t>(channels)});
    for (int kind = 0; kind < 3; ++kind) {
      const bool takes_largest = kind > 0;
      const ByteScale result = kind == 2 ? ByteScale{0.5F, kInput} : ByteScale{0.75F, kOutput};
      std::vector<uint8_t> actual(channels);
      WHITTLE_SIMD(GetParam(), ByteRowKernels, pool)({image.data(),
                                                      2,
                                                      5 * channels,
                                                      4,
                                                      channels,
                                                      channels,
                                                      takes_largest,
                                                      takes_largest ? 1 : 0.125F,
                                                      {0.5F, kInput},
                                                      result},
                                                     actual.data());
      for (int64_t channel = 0; channel < channels; ++channel) {
        float sum = 0;
        float largest = -kInfinity;
        for (int tap = 0; tap < 8; ++tap) {
          const float real = static_cast<float>(decoded(image(tap / 4, tap % 4, channel), kInput)) / 2;
          sum += real;
          largest = std::max(largest, real);
        }
        EXPECT_EQ(actual[channel], encoded((takes_largest ? largest : sum / 8) / result.scale, result.code));
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Isa, Integers, usable_isas(), isa_name);

}  // namespace
}  // namespace whittle::test
