// The general register tile of 8-bit products. Both operands lose their zero points as they widen to i16, so
// no sum saturates.
//
// On AVX2 multiplication is the bottleneck, so large products use the "crossed" tile, which trades half of
// the multiplications for additions by Winograd's inner product: a0 b0 + a1 b1 = (a0 + b1)(a1 + b0) - a0 a1 -
// b0 b1. The last two terms are summed once for each row (the row terms) and once for each column. In
// integers this is exact.
#include "kernels/simd/integer_gemm.hpp"

#include "kernels/simd/byte_tile.hpp"
#include "kernels/simd/integer_outputs.hpp"

namespace whittle {
namespace {

// How many pairs along a panel's depth are widened at a time. They stay in the L1 cache while all the rows
// are multiplied by them.
constexpr int64_t kStretchPairs = 192;
constexpr bool kHasCrossedTile = HWY_TARGET == HWY_AVX2;

// Each of these converts a panel's width of bytes.
#if HWY_TARGET == HWY_SCALAR
WHITTLE_INLINE void decode_bytes(const uint8_t* from, ByteCode code, int16_t* to) {
  for (int i = 0; i < kSpan; ++i) to[i] = static_cast<int16_t>((from[i] ^ code.flip) - code.zero);
}
WHITTLE_INLINE void subtract_bytes(const int8_t* from, const int8_t* zeros, int32_t* to) {
  *to = (from[1] - zeros[1]) << 16 | static_cast<uint16_t>(from[0] - zeros[0]);
}
#else
constexpr hn::Repartition<int16_t, decltype(kI32)> kI16;

template <class Byte>
WHITTLE_INLINE auto load_widened(const Byte* from) {
  return hn::PromoteTo(kI16, hn::LoadU(hn::Rebind<Byte, decltype(kI16)>(), from));
}
WHITTLE_INLINE void decode_bytes(const uint8_t* from, ByteCode code, int16_t* to) {
  hn::StoreU((load_widened(from) ^ hn::Set(kI16, code.flip)) - hn::Set(kI16, code.zero), kI16, to);
}
WHITTLE_INLINE void subtract_bytes(const int8_t* from, const int8_t* zeros, int32_t* to) {
  store(hn::BitCast(kI32, load_widened(from) - load_widened(zeros)), to);
}
#endif

// Adds four steps of the depth: two pairs of a row, and two rows of the widened panel.
template <bool Crossed, class Vector = Words>
WHITTLE_INLINE void add_quad(RowSums& sums, const int16_t* left, WordRow near, WordRow far) {
  const Vector first = splat_pair(left);
  const Vector second = splat_pair(left + 2);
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

WHITTLE_INLINE WordRow load_row(const int32_t* from) { return {load(from), load(from + kLanes)}; }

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

[[gnu::noinline]] void widen_stretch(const IntegerPanel& block, bool crossed, Stretch& stretch) {
  constexpr int64_t kPairBytes = 2 * kSpan;
  int8_t zeros[kPairBytes];
  __builtin_memcpy(zeros, block.panel, kPairBytes);
  const int8_t* from = block.panel + (1 + stretch.first) * kPairBytes;
  int32_t* const end = stretch.pairs + stretch.count * kSpan;
  for (int32_t* to = stretch.pairs; to != end; to += kSpan, from += kPairBytes) {
    subtract_bytes(from, zeros, to);
    subtract_bytes(from + kSpan, zeros + kSpan, to + kLanes);
  }
  stretch.ahead = from;

  static constexpr int32_t kZeros[kSpan] = {};
  RowSums terms(kZeros);
  for (const int32_t* at = stretch.pairs; crossed && at != end; at += 2 * kSpan) {
    terms.first.add(load(at), load(at + kSpan));
    terms.second.add(load(at + kLanes), load(at + kSpan + kLanes));
  }
  const int32_t* bias =
      stretch.first == 0 && block.output.bias != nullptr ? block.output.bias + block.column : kZeros;
  store(load(bias) - terms.first.total(), stretch.start);
  store(load(bias + kLanes) - terms.second.total(), stretch.start + kLanes);
}

// Sums go to `partial` between stretches, and to the writer after the last.
template <bool Crossed, class Writer>
[[gnu::noinline]] void multiply_stretch(const IntegerPanel& block, const Stretch& stretch, int32_t* partial) {
  const Writer write(block);
  const int32_t* const end = stretch.pairs + stretch.count * kSpan;
  const int8_t* ahead = stretch.ahead;
  const int8_t* const ahead_end = ahead + stretch.count * 2 * kSpan;
  const int64_t depth = block.depth;
  const int64_t rows = block.rows;
  const bool first = stretch.first == 0;
  const bool last = 2 * (stretch.first + stretch.count) == depth;
  for (int64_t row = 0; row < rows; row += kIntegerRows, partial += kIntegerRows * kSpan) {
    for (int line = 0; line < 8 && ahead < ahead_end; ++line, ahead += kCacheLine)
      __builtin_prefetch(ahead, 0, 2);
    RowSums a(stretch.start);
    RowSums b(stretch.start);
    RowSums c(stretch.start);
    RowSums d(stretch.start);
    const int16_t* left = block.left + row * depth + 2 * stretch.first;
    const int32_t* panel = stretch.pairs;
    // A lone row is common: a fully connected layer's, or the last pixel of a 7x7 image.
    if (rows - row == 1) [[unlikely]] {
      for (; panel != end; left += IntegerPanel::kDepthStep, panel += 2 * kSpan) {
        add_quad<Crossed>(a, left, load_row(panel), load_row(panel + kSpan));
      }
    }
    for (; panel != end; left += IntegerPanel::kDepthStep, panel += 2 * kSpan) {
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
      return total;
    };
    const auto keep = [&](WordRow total, int at) __attribute__((always_inline)) {
      store(total.first, partial + at * kSpan);
      store(total.second, partial + at * kSpan + kLanes);
    };
    const WordRow totals[] = {finish(a, 0), finish(b, 1), finish(c, 2), finish(d, 3)};
    if (last) {
      write(totals[0], totals[1], totals[2], totals[3], row, rows - row);
    } else {
      keep(totals[0], 0);
      keep(totals[1], 1);
      keep(totals[2], 2);
      keep(totals[3], 3);
    }
  }
}

template <class Writer>
WHITTLE_INLINE void multiply_panel(const IntegerPanel& block) {
#if HWY_TARGET == HWY_AVX2
  if (block.left_bytes != nullptr) {
    multiply_byte_panel<Writer>(block);
    return;
  }
#endif
  alignas(kCacheLine) int32_t partial[IntegerPanel::kMostRows * kSpan];
  const bool crossed = kHasCrossedTile && block.row_terms != nullptr;
  Stretch stretch;
  for (stretch.first = 0; stretch.first < block.depth / 2; stretch.first += kStretchPairs) {
    stretch.count = min(block.depth / 2 - stretch.first, kStretchPairs);
    widen_stretch(block, crossed, stretch);
    if (crossed) {
      multiply_stretch<kHasCrossedTile, Writer>(block, stretch, partial);
    } else {
      multiply_stretch<false, Writer>(block, stretch, partial);
    }
  }
}

}  // namespace

template <Isa Target>
void IntegerGemmKernels<Target>::decode_rows(const ByteRows& given) {
  const ByteRows rows = given;
  for (int64_t row = 0; row < rows.rows; ++row) {
    int16_t* to = rows.to + row * rows.to_stride;
    for (int64_t run = 0; run < rows.run_count; ++run, to += rows.run_length) {
      const uint8_t* from = rows.from + row * rows.from_stride + rows.runs[run];
      const int64_t in_vectors = min(rows.run_length, rows.end - from - kSpan + 1);
      int64_t at = 0;
      for (; at < in_vectors; at += kSpan) decode_bytes(from + at, rows.code, to + at);
      for (; at < rows.run_length; ++at)
        to[at] = static_cast<int16_t>((from[at] ^ rows.code.flip) - rows.code.zero);
    }
    __builtin_memset(to, 0, 4 * sizeof(int16_t));
  }
}

template <Isa Target>
void IntegerGemmKernels<Target>::sum_row_terms([[maybe_unused]] const IntegerPanel& block) {
#if HWY_TARGET == HWY_AVX2
  constexpr hn::Repartition<uint64_t, decltype(kI32)> kQuads;
  const int64_t depth = block.depth;
  for (int64_t row = 0; row < block.rows; ++row) {
    const int16_t* left = block.left + row * depth;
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

template <Isa Target>
void IntegerGemmKernels<Target>::integer_panel(const IntegerPanel& block) {
  multiply_panel<WordWriter<false>>(block);
}

template <Isa Target>
void IntegerGemmKernels<Target>::rescaled_panel(const IntegerPanel& block) {
  multiply_panel<WordWriter<true>>(block);
}

template <Isa Target>
void IntegerGemmKernels<Target>::requantized_panel(const IntegerPanel& block) {
  multiply_panel<ByteWriter>(block);
}

template <Isa Target>
IntegerTile IntegerGemmKernels<Target>::tile() {
  return {IntegerPanel::kTileRows, kSpan,       IntegerPanel::kDepthStep,
          HWY_TARGET == HWY_AVX2,  decode_rows, sum_row_terms};
}

template struct IntegerGemmKernels<kTarget>;

}  // namespace whittle
