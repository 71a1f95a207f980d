// The kernels for small weights and for attention on a cache.
#include "kernels/compact_gemm.hpp"
#include "kernels/narrow.hpp"
#include "kernels/simd/attention.hpp"
#include "kernels/simd/rows.hpp"
#include "support.hpp"

namespace whittle::test {
namespace {

constexpr int64_t kColumns = 37;

class Compact : public OnEveryIsa {
 protected:
  // Multiplies rows of whole numbers whose largest is 127 in each block, which rounding to bytes leaves
  // alone.
  template <Encoding Kind, int64_t Depth = 75, int64_t Block = 32>
  void check(bool rounds = false) {
    const auto table = random<1>({16});
    const auto scales = random<2>({Depth / Block + 1, kColumns});
    const auto noise = random<2>({Depth, kColumns});
    std::vector<uint8_t> codes;
    std::vector<uint16_t> halves;
    std::vector<double> weights;
    for (int64_t at = 0; at < Depth * kColumns; ++at) {
      const float number = noise.data()[at];
      codes.push_back(static_cast<uint8_t>(static_cast<int>(number * 1000) & ((1 << bits_of(Kind)) - 1)));
      halves.push_back(Kind == Encoding::f16 ? encode_f16(number) : encode_bf16(number));
      const double unscaled = Kind == Encoding::table ? table(codes.back()) : codes.back() - 2.0;
      weights.push_back(Kind == Encoding::f16    ? decode_f16(halves.back())
                        : Kind == Encoding::bf16 ? decode_bf16(halves.back())
                                                 : unscaled * scales(at / kColumns / Block, at % kColumns));
    }
    const NumberGrid given = has_scales(Kind) ? NumberGrid{codes.data(), DType::u8, 8, kColumns, 1}
                                              : NumberGrid{halves.data(), DType::f16, 16, kColumns, 1};
    const MatrixSource source{.encoding = Kind,
                              .depth = Depth,
                              .columns = kColumns,
                              .block = Block,
                              .codes = given,
                              .scales = {scales.data(), DType::f32, 32, kColumns, 1},
                              .zero = 2,
                              .table = table.data(),
                              .depth_step = rounds ? Block : 1};
    CompactGemm gemm = CompactGemm::of<Kind>(GetParam());
    if (rounds) {
      gemm.round_left(WHITTLE_SIMD(GetParam(), CompactKernels, round_row),
                      WHITTLE_INTEGER_SIMD(GetParam(), ChunkKernels, multiplier)());
    }
    CompactMatrix matrix(source, gemm.panel_width());
    std::vector<uint8_t> memory(matrix.bytes());
    matrix.pack(source, memory.data());

    for (const int64_t rows : {1, 2, 9}) {
      auto left = random<2>({static_cast<size_t>(rows), Depth});
      for (int64_t at = 0; at < rows * Depth; ++at)
        left.data()[at] = at % Depth % Block == 0 ? 127 : std::round(127 * left.data()[at]);
      xt::xtensor<double, 2> expected({static_cast<size_t>(rows), kColumns}, 0.0);
      for (int64_t at = 0; at < rows * kColumns; ++at) {
        for (int64_t k = 0; k < Depth; ++k)
          expected.data()[at] += left(at / kColumns, k) * weights[k * kColumns + at % kColumns];
      }
      xt::xtensor<float, 2> actual(expected.shape(), NAN);
      std::vector<float> scratch(gemm.scratch_size(Workers(), matrix, rows));
      gemm.multiply(Workers(), matrix,
                    {rows, kColumns, Depth, left.data(), Depth, nullptr, actual.data(), kColumns},
                    scratch.data());
      const double largest_term = 127 << (has_scales(Kind) ? bits_of(Kind) : 0);
      EXPECT_LE(worst_difference(actual, expected), 1e-5 * largest_term * ceil_div(Depth, 75))
          << rows << " rows";
    }
  }
};

TEST_P(Compact, EveryEncodingIsMultiplied) {
  check<Encoding::f16>();
  check<Encoding::bf16>();
  check<Encoding::bits8>();
  check<Encoding::bits4>();
  check<Encoding::bits4>(true);
  check<Encoding::bits2>();
  check<Encoding::table>();
}

// Each instruction set widens these in several pieces, some of which end within a block.
TEST_P(Compact, DeepPanelsAreWidenedInPieces) {
  check<Encoding::f16, 1611>();
  check<Encoding::bits8, 1611, 2048>();
  check<Encoding::bits4, 1611, 160>();
  check<Encoding::bits2, 1611, 160>();
  check<Encoding::table, 1611, 64>();
}

TEST_P(Compact, HalvesAreConvertedAsOneByOne) {
  for (uint32_t code = 0; code <= 0xffff; ++code) {
    const auto half = static_cast<uint16_t>(code);
    float wide = 0;
    WHITTLE_SIMD(GetParam(), RowKernels, from_f16)(&half, &wide, 1, nullptr);
    ASSERT_TRUE(std::isnan(decode_f16(half)) ? std::isnan(wide) : wide == decode_f16(half)) << code;
    // A number, the tie between it and the next, and one just past that tie.
    for (const uint32_t more : {0U, 0x1000U, 0x1001U}) {
      const auto number = __builtin_bit_cast(float, __builtin_bit_cast(uint32_t, wide) + more);
      uint16_t narrow = 0;
      WHITTLE_SIMD(GetParam(), RowKernels, to_f16)(&number, &narrow, 1, nullptr);
      ASSERT_EQ(narrow, encode_f16(number)) << code;
    }
  }
}

TEST_P(Compact, OneQueryAttends) {
  constexpr int64_t kCount = 7;
  constexpr int64_t kSize = 83;
  const auto rows = random<2>({kCount, kSize + 2});
  const auto query = random<1>({kSize});
  const CachedRows cached{rows.data(), kSize + 2, kCount, kSize, nullptr, 0};
  xt::xtensor<float, 1> scores({kCount}, NAN);
  xt::xtensor<float, 1> mixed({kSize}, 1.0F);
  xt::xtensor<double, 1> expected_scores({kCount}, 0.0);
  xt::xtensor<double, 1> expected_mixed({kSize}, 1.0);
  for (int64_t at = 0; at < kCount * kSize; ++at) {
    expected_scores(at / kSize) += query(at % kSize) * rows(at / kSize, at % kSize);
    expected_mixed(at % kSize) += query(at / kSize) * rows(at / kSize, at % kSize);
  }

  WHITTLE_SIMD(GetParam(), AttentionKernels, score)(query.data(), cached, scores.data());
  WHITTLE_SIMD(GetParam(), AttentionKernels, mix)(query.data(), cached, mixed.data());

  EXPECT_LE(worst_difference(scores, expected_scores), 1e-5);
  EXPECT_LE(worst_difference(mixed, expected_mixed), 1e-5);
}

INSTANTIATE_TEST_SUITE_P(Isas, Compact, usable_isas(), isa_name);

}  // namespace
}  // namespace whittle::test
