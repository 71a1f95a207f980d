// The general register tile of 8-bit products. Both operands lose their zero points as they widen to i16, so
// no sum saturates.
//
// On AVX2 multiplication is the bottleneck, so large products use the "crossed" tile, which trades half of
// the multiplications for additions by Winograd's inner product: a0 b0 + a1 b1 = (a0 + b1)(a1 + b0) - a0 a1 -
// b0 b1. The last two terms are summed once for each row (the row terms) and once for each column. In
// integers this is exact.
#include "kernels/simd/integer_gemm.hpp"
#include "kernels/simd/integer_rows.hpp"
#include "kernels/simd/integer_vectors.hpp"

namespace whittle {
namespace {

// How many pairs along a panel's depth are widened at a time. They stay in the L1 cache while all the rows
// are multiplied by them.
constexpr int64_t kStretchPairs = 192;
constexpr bool kHasCrossedTile = HWY_TARGET == HWY_AVX2;

constexpr int64_t kPairRows = 4;

// decode_bytes() converts a panel's width of bytes. widen_quads() makes two pairs of each lane's quad, less
// the lane's zero point, and stores them in two rows.
#if HWY_TARGET == HWY_SCALAR
WHITTLE_INLINE void decode_bytes(const uint8_t* from, ByteCode code, int16_t* to) {
  for (int i = 0; i < kSpan; ++i) to[i] = static_cast<int16_t>((from[i] ^ code.flip) - code.zero);
}
WHITTLE_INLINE void widen_quads(Words quads, Words zeros, int32_t* to) {
  const auto number = [&](int index) { return static_cast<int8_t>(quads.raw >> 8 * index) - zeros.raw; };
  to[0] = number(1) << 16 | static_cast<uint16_t>(number(0));
  to[kSpan] = number(3) << 16 | static_cast<uint16_t>(number(2));
}
#else
constexpr hn::Repartition<int16_t, decltype(kI32)> kI16;

WHITTLE_INLINE void decode_bytes(const uint8_t* from, ByteCode code, int16_t* to) {
  const auto widened = hn::PromoteTo(kI16, hn::LoadU(hn::Rebind<uint8_t, decltype(kI16)>(), from));
  hn::StoreU((widened ^ hn::Set(kI16, code.flip)) - hn::Set(kI16, code.zero), kI16, to);
}
WHITTLE_INLINE void widen_quads(Words quads, Words zeros, int32_t* to) {
  constexpr hn::Repartition<uint8_t, decltype(kI32)> kBytes;
  alignas(16) static constexpr uint8_t kOrder[] = {0, 2, 1, 3, 4, 6, 5, 7, 8, 10, 9, 11, 12, 14, 13, 15};
  const auto mixed =
      hn::BitCast(kI16, hn::TableLookupBytes(hn::BitCast(kBytes, quads), hn::LoadDup128(kBytes, kOrder)));
  const auto zero_pairs = hn::BitCast(kI16, hn::ShiftLeft<16>(zeros) | (zeros & splat_word(0xffff)));
  store(hn::BitCast(kI32, hn::ShiftRight<8>(hn::ShiftLeft<8>(mixed)) - zero_pairs), to);
  store(hn::BitCast(kI32, hn::ShiftRight<8>(mixed) - zero_pairs), to + kSpan);
}
#endif

void decode_rows(const ByteRows& rows) {
  copy_runs<int16_t, kSpan>(rows, [code = rows.code](const uint8_t* from, int16_t* to)
                                      __attribute__((always_inline)) { decode_bytes(from, code, to); });
}

// Adds four steps of the depth: two pairs of a row, and two rows of the widened panel.
template <bool Crossed, class Vector = Words>
WHITTLE_INLINE void add_quad(RowSums& sums, const int16_t* left, WordRow near, WordRow far) {
  const Vector first = splat_from(left);
  const Vector second = splat_from(left + 2);
  if constexpr (Crossed) {
    constexpr hn::Repartition<int16_t, hn::DFromV<Vector>> kHalves;
    const auto add_pairs = [&](Vector a, Vector b) {
      return hn::BitCast(kI32, hn::BitCast(kHalves, a) + hn::BitCast(kHalves, b));
    };
    sums.first.add(add_pairs(first, far.first), add_pairs(second, near.first));
    sums.second.add(add_pairs(first, far.second), add_pairs(second, near.second));
  } else {
    sums.first.add(first, near.first);
    sums.second.add(first, near.second);
    sums.first.add(second, far.first);
    sums.second.add(second, far.second);
  }
}

// Part of a panel, widened to pairs of i16.
struct Stretch {
  alignas(kCacheLine) int32_t pairs[kStretchPairs * kSpan];
  // What each column's sums start from.
  int32_t start[kSpan];
  // In pairs.
  int64_t first;
  int64_t count;
  // The next stretch, to be prefetched.
  const int8_t* ahead;
};

[[gnu::noinline]] void widen_stretch(const int32_t* panel, const int32_t* bias, bool crossed,
                                     Stretch& stretch) {
  const WordRow zeros = load_row(panel);
  const int32_t* from = panel + (kPanelHeadRows + stretch.first / 2) * kSpan;
  int32_t* const end = stretch.pairs + stretch.count * kSpan;
  for (int32_t* to = stretch.pairs; to != end; to += 2 * kSpan, from += kSpan) {
    widen_quads(load(from), zeros.first, to);
    widen_quads(load(from + kLanes), zeros.second, to + kLanes);
  }
  stretch.ahead = reinterpret_cast<const int8_t*>(from);

  static constexpr int32_t kZeros[kSpan] = {};
  RowSums terms(kZeros);
  for (const int32_t* at = stretch.pairs; crossed && at != end; at += 2 * kSpan)
    terms.add(load_row(at), load_row(at + kSpan));
  if (bias == nullptr) bias = kZeros;
  store(load(bias) - terms.first.total(), stretch.start);
  store(load(bias + kLanes) - terms.second.total(), stretch.start + kLanes);
}

// Adds to the sums of the earlier stretches.
template <bool Crossed>
[[gnu::noinline]] void multiply_stretch(const IntegerBlock& block, const Stretch& stretch, int32_t* partial) {
  const int32_t* const end = stretch.pairs + stretch.count * kSpan;
  const int8_t* ahead = stretch.ahead;
  const int8_t* const ahead_end = ahead + stretch.count * 2 * kSpan;
  const int64_t depth = block.depth;
  const int64_t rows = block.rows;
  const bool first = stretch.first == 0;
  for (int64_t row = 0; row < rows; row += kPairRows, partial += kPairRows * kSpan) {
    for (int line = 0; line < 8 && ahead < ahead_end; ++line, ahead += kCacheLine)
      __builtin_prefetch(ahead, 0, 2);
    RowSums a(stretch.start);
    RowSums b(stretch.start);
    RowSums c(stretch.start);
    RowSums d(stretch.start);
    const int16_t* left = static_cast<const int16_t*>(block.left) + row * depth + 2 * stretch.first;
    const int32_t* panel = stretch.pairs;
    // A lone row is common: a fully connected layer's, or the last pixel of a 7x7 image.
    if (rows - row == 1) [[unlikely]] {
      for (; panel != end; left += 4, panel += 2 * kSpan) {
        add_quad<Crossed>(a, left, load_row(panel), load_row(panel + kSpan));
      }
    }
    for (; panel != end; left += 4, panel += 2 * kSpan) {
      const WordRow near = load_row(panel);
      const WordRow far = load_row(panel + kSpan);
      add_quad<Crossed>(a, left, near, far);
      add_quad<Crossed>(b, left + depth, near, far);
      add_quad<Crossed>(c, left + 2 * depth, near, far);
      add_quad<Crossed>(d, left + 3 * depth, near, far);
    }

    const auto finish = [&](const RowSums& sums, int at) __attribute__((always_inline)) {
      WordRow total = sums.total();
      if (!first) {
        total = {total.first + load(partial + at * kSpan),
                 total.second + load(partial + at * kSpan + kLanes)};
      } else if (Crossed) {
        const Words term = splat_word(block.row_terms[row + at]);
        total = {total.first - term, total.second - term};
      }
      store(total, partial + at * kSpan);
    };
    finish(a, 0);
    finish(b, 1);
    finish(c, 2);
    finish(d, 3);
  }
}

void multiply_pairs(const IntegerBlock& block) {
  alignas(kCacheLine) int32_t sums[IntegerBlock::kMostRows * kSpan];
  const bool crossed = kHasCrossedTile && block.row_terms != nullptr;
  Stretch stretch;
  for (int64_t column = 0; column < block.columns; column += kSpan) {
    const int32_t* bias = block.output.bias != nullptr ? block.output.bias + block.column + column : nullptr;
    for (stretch.first = 0; stretch.first < block.depth / 2; stretch.first += kStretchPairs, bias = nullptr) {
      stretch.count = min(block.depth / 2 - stretch.first, kStretchPairs);
      widen_stretch(block.panels + column * (kPanelHeadRows + block.depth / 4), bias, crossed, stretch);
      if (crossed) {
        multiply_stretch<kHasCrossedTile>(block, stretch, sums);
      } else {
        multiply_stretch<false>(block, stretch, sums);
      }
    }
    block.write(block.output, sums, block.row, block.rows, block.column + column, block.columns - column);
  }
}

void sum_row_terms([[maybe_unused]] const IntegerBlock& block) {
#if HWY_TARGET == HWY_AVX2
  constexpr hn::Repartition<uint64_t, decltype(kI32)> kQuads;
  const int64_t depth = block.depth;
  for (int64_t row = 0; row < block.rows; ++row) {
    const int16_t* left = static_cast<const int16_t*>(block.left) + row * depth;
    PairSums sum;
    sum.start(hn::Zero(kI32));
    for (int64_t at = 0; at < depth; at += kSpan) {
      auto quads = hn::BitCast(kQuads, hn::LoadU(kI16, left + at));
      if (at + kSpan > depth) quads = hn::IfThenElseZero(hn::FirstN(kQuads, (depth - at) / 4), quads);
      sum.add(hn::BitCast(kI32, quads), hn::BitCast(kI32, hn::ShiftRight<32>(quads)));
    }
    block.row_terms[row] = hn::GetLane(hn::SumOfLanes(kI32, sum.total()));
  }
#endif
}

}  // namespace

template <Isa Target>
IntegerTile PairKernels<Target>::tile() {
  return {decode_rows, sum_row_terms, multiply_pairs};
}

template struct PairKernels<kTarget>;

}  // namespace whittle
