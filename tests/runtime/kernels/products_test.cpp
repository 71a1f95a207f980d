// Matrix products and convolutions. A new test is a line in a list of shapes.
#include <list>

#include "kernels/conv.hpp"
#include "kernels/conv_dilated.hpp"
#include "support.hpp"

namespace whittle::test {
namespace {

constexpr float kLow = -0.7F;
constexpr float kHigh = 2.5F;

double finished(double sum, float bias, float residual) {
  return clamp<double>(sum + bias + residual, kLow, kHigh);
}

class Products : public OnEveryIsa {
 protected:
  void SetUp() override { pool_.start(3); }

  // Runs `compute` on one thread and on three, and compares with `expected`, a sum of `depth` terms.
  template <size_t Rank, class Compute>
  void check(const xt::xtensor<double, Rank>& expected, int64_t depth, Compute compute) {
    xt::xtensor<float, Rank> alone(expected.shape(), NAN);
    xt::xtensor<float, Rank> shared(expected.shape(), NAN);
    compute(Workers(), alone.data());
    compute(Workers(&pool_), shared.data());
    EXPECT_LE(worst_difference(alone, expected), 3e-6 * std::sqrt(depth + 1));
    EXPECT_EQ(worst_difference(alone, shared), 0);
  }

  struct ConvShape {
    size_t batch, height, width, channels, filters, groups, kernel_height, kernel_width, stride, dilation,
        pad_before, pad_after;
  };

  template <class Algorithm>
  void check_conv(const ConvShape& s, bool with_residual) {
    SCOPED_TRACE(testing::Message() << s.height << "x" << s.width << "x" << s.channels << " to "
                                    << s.filters);
    const auto extent = [&](size_t input, size_t kernel) {
      return (input + s.pad_before + s.pad_after - (kernel - 1) * s.dilation - 1) / s.stride + 1;
    };
    const size_t group_channels = s.channels / s.groups;
    const std::array shape{s.batch, extent(s.height, s.kernel_height), extent(s.width, s.kernel_width),
                           s.filters};
    const auto image = random<4>({s.batch, s.height, s.width, s.channels});
    const auto weights = random<4>({s.filters, group_channels, s.kernel_height, s.kernel_width});
    const auto bias = random<1>({s.filters});
    const auto residual = random<4>(shape);

    xt::xtensor<double, 4> expected(shape);
    for (size_t index = 0; index < expected.size(); ++index) {
      const auto [n, y, x, filter] = xt::unravel_index(static_cast<ptrdiff_t>(index), shape);
      double sum = 0;
      for (size_t tap = 0; tap < s.kernel_height * s.kernel_width; ++tap) {
        // Padding before the image wraps around to a large number.
        const size_t row = y * s.stride + tap / s.kernel_width * s.dilation - s.pad_before;
        const size_t column = x * s.stride + tap % s.kernel_width * s.dilation - s.pad_before;
        for (size_t c = 0; c < group_channels && row < s.height && column < s.width; ++c) {
          sum += double{image(n, row, column, filter / (s.filters / s.groups) * group_channels + c)} *
                 weights(filter, c, tap / s.kernel_width, tap % s.kernel_width);
        }
      }
      expected(n, y, x, filter) = finished(sum, bias(filter), with_residual ? residual(n, y, x, filter) : 0);
    }

    const auto dims = [](auto... sizes) { return Shape{static_cast<int64_t>(sizes)...}; };
    const Filters filters{dims(s.filters, group_channels, s.kernel_height, s.kernel_width),
                          static_cast<int64_t>(s.groups)};
    const Window window{dims(s.height, s.width),          dims(s.kernel_height, s.kernel_width),
                        dims(s.stride, s.stride),         dims(s.dilation, s.dilation),
                        dims(s.pad_before, s.pad_before), dims(s.pad_after, s.pad_after),
                        dims(shape[1], shape[2])};
    const Algorithm algorithm(GetParam());
    if constexpr (std::is_same_v<Algorithm, SmallGroupConv>) {
      if (!algorithm.suits(filters)) GTEST_SKIP() << "the group is wider than a vector";
    }
    std::vector<float> packed(algorithm.packed_size(filters));
    ASSERT_TRUE(algorithm.pack(filters, weights.data(), packed.data()).ok());
    std::list<std::vector<float>> memory;
    const auto scratch = [&](int64_t count, float*& floats) {
      floats = memory.emplace_back(count, NAN).data();
      return Status();
    };
    check(expected, filters.shape.count(1), [&](Workers workers, float* out) {
      const Epilogue epilogue{bias.data(), with_residual ? residual.data() : nullptr, kLow, kHigh};
      EXPECT_TRUE(algorithm
                      .run({filters, window, static_cast<int64_t>(s.batch), image.data(),
                            dims(s.batch, s.height, s.width, s.channels).strides(), packed.data(), out,
                            epilogue, workers, scratch})
                      .ok());
    });
  }

 private:
  ThreadPool pool_;
};

TEST_P(Products, Gemm) {
  std::vector<std::array<size_t, 3>> shapes = {{205, 17, 33}, {50, 257, 170}, {1, 700, 131},
                                               {7, 513, 40},  {3, 0, 5},      {409, 3, 1}};
  for (size_t rows = 1; rows <= 27; ++rows) {
    for (const size_t columns : {1, 8, 9, 16, 31, 32, 49, 65, 161}) shapes.push_back({rows, 5, columns});
  }
  const Gemm gemm(GetParam());
  for (const auto& shape : shapes) {
    const auto [rows, depth, columns] = shape;
    SCOPED_TRACE(testing::Message() << rows << "x" << depth << "x" << columns);
    const auto left = random<2>({rows, depth});
    const auto right = random<2>({depth, columns});
    const auto bias = random<1>({columns});
    const auto residual = random<2>({rows, columns});
    xt::xtensor<double, 2> expected(residual.shape());
    for (size_t row = 0; row < rows; ++row) {
      for (size_t column = 0; column < columns; ++column) {
        double sum = 0;
        for (size_t k = 0; k < depth; ++k) sum += double{left(row, k)} * right(k, column);
        expected(row, column) = finished(sum, bias(column), residual(row, column));
      }
    }

    const auto m = static_cast<int64_t>(rows);
    const auto k = static_cast<int64_t>(depth);
    const auto n = static_cast<int64_t>(columns);
    std::vector<float> packed(gemm.packed_size(k, n));
    gemm.pack(right.data(), k, n, n, 1, packed.data());
    check(expected, k, [&](Workers workers, float* out) {
      gemm.multiply(
          workers,
          {m, n, k, left.data(), k, packed.data(), out, n, {bias.data(), residual.data(), kLow, kHigh}});
    });
  }
}

TEST_P(Products, GeneralConv) {
  for (const ConvShape& shape : std::initializer_list<ConvShape>{{1, 23, 19, 3, 17, 1, 7, 7, 2, 1, 3, 2},
                                                                 {2, 61, 70, 48, 4, 2, 3, 2, 2, 2, 3, 1},
                                                                 {1, 67, 64, 48, 3, 1, 1, 1, 2, 1, 0, 0},
                                                                 {7, 20, 20, 60, 2, 1, 2, 2, 1, 1, 1, 0},
                                                                 {2, 5, 6, 100, 35, 1, 3, 3, 1, 1, 1, 1},
                                                                 {1, 9, 9, 300, 9, 1, 2, 2, 1, 2, 0, 1},
                                                                 {3, 7, 5, 12, 18, 3, 3, 2, 2, 2, 2, 0},
                                                                 {1, 1, 1, 40, 70, 1, 1, 1, 1, 1, 0, 0},
                                                                 {1, 6, 6, 5, 10, 5, 1, 3, 3, 1, 4, 4}}) {
    check_conv<GeneralConv>(shape, true);
  }
}

TEST_P(Products, DepthwiseConv) {
  for (const ConvShape& shape : std::initializer_list<ConvShape>{{1, 7, 7, 32, 32, 32, 3, 3, 1, 1, 1, 1},
                                                                 {1, 9, 17, 16, 16, 16, 7, 7, 1, 1, 3, 3},
                                                                 {1, 4, 9, 19, 19, 19, 1, 3, 20, 1, 0, 0},
                                                                 {2, 9, 14, 45, 45, 45, 3, 3, 2, 1, 0, 1},
                                                                 {1, 8, 6, 33, 33, 33, 5, 5, 1, 1, 2, 2},
                                                                 {1, 5, 3, 71, 71, 71, 3, 3, 1, 1, 0, 0},
                                                                 {2, 6, 14, 37, 37, 37, 5, 5, 1, 1, 2, 2},
                                                                 {1, 7, 27, 21, 21, 21, 5, 5, 2, 1, 2, 2},
                                                                 {1, 5, 15, 16, 16, 16, 3, 3, 2, 1, 0, 0},
                                                                 {1, 2, 2, 24, 24, 24, 3, 3, 1, 1, 9, 9},
                                                                 {1, 9, 11, 40, 40, 40, 2, 4, 3, 2, 3, 1},
                                                                 {1, 2, 2, 64, 64, 64, 3, 3, 1, 1, 4, 4},
                                                                 {1, 12, 21, 48, 48, 48, 5, 5, 2, 1, 2, 2}}) {
    check_conv<DepthwiseConv>(shape, false);
  }
}

TEST_P(Products, SmallGroupConv) {
  for (const ConvShape& shape : std::initializer_list<ConvShape>{{1, 7, 9, 22, 22, 11, 3, 3, 1, 1, 1, 1},
                                                                 {2, 9, 16, 36, 36, 9, 3, 3, 2, 1, 0, 1},
                                                                 {1, 8, 6, 40, 40, 5, 2, 5, 1, 2, 4, 2},
                                                                 {1, 3, 3, 8, 8, 2, 1, 1, 1, 1, 0, 0}}) {
    check_conv<SmallGroupConv>(shape, false);
  }
}

TEST_P(Products, RepeatingConv) {
  for (const ConvShape& shape : std::initializer_list<ConvShape>{{2, 9, 8, 9, 18, 9, 3, 3, 1, 1, 1, 1},
                                                                 {1, 12, 17, 7, 21, 7, 5, 2, 3, 1, 0, 4}}) {
    check_conv<RepeatingConv>(shape, false);
  }
}

TEST_P(Products, DilatedConv) {
  for (const ConvShape& shape : std::initializer_list<ConvShape>{{2, 14, 14, 20, 35, 1, 3, 3, 1, 12, 12, 12},
                                                                 {1, 5, 6, 33, 9, 1, 3, 3, 1, 24, 24, 24},
                                                                 {1, 61, 40, 8, 17, 1, 2, 3, 2, 3, 7, 0},
                                                                 {1, 2, 2, 4, 5, 1, 1, 1, 1, 2, 3, 3}}) {
    check_conv<DilatedConv>(shape, true);
  }
}

TEST_P(Products, ThinConv) {
  struct ThinConv : GeneralConv {
    explicit ThinConv(Isa isa) : GeneralConv(Gemm::thin(isa)) {}
  };
  for (const ConvShape& shape : std::initializer_list<ConvShape>{{1, 1, 99, 32, 1, 1, 1, 7, 1, 1, 0, 0},
                                                                 {2, 7, 5, 21, 3, 1, 3, 3, 2, 2, 2, 1},
                                                                 {1, 3, 3, 700, 4, 1, 3, 2, 1, 1, 1, 0}}) {
    check_conv<ThinConv>(shape, true);
  }
}

TEST_P(Products, WinogradConv) {
  for (const ConvShape& shape : std::initializer_list<ConvShape>{{1, 4, 4, 32, 32, 1, 3, 3, 1, 1, 1, 1},
                                                                 {1, 45, 41, 16, 17, 1, 3, 3, 1, 1, 1, 1},
                                                                 {2, 7, 9, 33, 47, 1, 3, 3, 1, 1, 1, 1},
                                                                 {1, 3, 3, 41, 35, 1, 3, 3, 1, 1, 0, 0},
                                                                 {1, 30, 34, 32, 33, 1, 3, 3, 1, 1, 0, 2},
                                                                 {1, 1, 2, 300, 32, 1, 3, 3, 1, 1, 3, 1}}) {
    check_conv<WinogradConv>(shape, true);
  }
}

INSTANTIATE_TEST_SUITE_P(Isa, Products, usable_isas(), isa_name);

}  // namespace
}  // namespace whittle::test
