// The register tile of 8-bit products. Both operands lose their zero points as they widen to i16, so the sums
// are exact and need no correction.
#pragma once

#include "kernels/simd/blocks.hpp"
#include "kernels/simd/integer_vectors.hpp"

namespace whittle {
namespace {

// The pairs of a panel that are widened at a time, and stay in the first level cache while the rows pass over
// them.
constexpr int64_t kStretchPairs = 192;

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

template <int Rows>
WHITTLE_INLINE void multiply_pairs(const int16_t* left, int64_t left_stride, const int32_t* panel,
                                   int64_t pairs, bool resume, int32_t* out) {
  PairSums sums[Rows][2];
  WHITTLE_UNROLL for (auto& row : sums) {
    row[0].clear();
    row[1].clear();
  }
  const int32_t* const end = panel + pairs * kSpan;
  do {
    const Words first = load(panel);
    const Words second = load(panel + kLanes);
    WHITTLE_UNROLL for (int row = 0; row < Rows; ++row) {
      const Words factors = splat_pair(left + row * left_stride);
      sums[row][0].add(factors, first);
      sums[row][1].add(factors, second);
    }
    left += 2;
    panel += kSpan;
  } while (panel != end);
  if (resume) {
    WHITTLE_UNROLL for (int at = 0; at < 2 * Rows; ++at) {
      store(sums[at / 2][at % 2].total() + load(out + at * kLanes), out + at * kLanes);
    }
  } else {
    WHITTLE_UNROLL for (int at = 0; at < 2 * Rows; ++at)
        store(sums[at / 2][at % 2].total(), out + at * kLanes);
  }
}

}  // namespace

template <Isa Target>
void Simd<Target>::decode_rows(const ByteRows& given) {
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
    *to = 0;
  }
}

template <Isa Target>
void Simd<Target>::integer_panel(const IntegerPanel& given) {
  constexpr int64_t kPairBytes = 2 * kSpan;
  constexpr int64_t kCacheLine = 64;
  const IntegerPanel block = given;
  alignas(kCacheLine) int32_t stretch[kStretchPairs * kSpan];
  int8_t zeros[kPairBytes];
  __builtin_memcpy(zeros, block.panel, kPairBytes);
  const int8_t* from = block.panel + kPairBytes;
  for (int64_t done = 0; done < block.pairs; done += kStretchPairs) {
    const int64_t pairs = min(block.pairs - done, kStretchPairs);
    for (int32_t* to = stretch; to != stretch + pairs * kSpan; to += kSpan, from += kPairBytes) {
      subtract_bytes(from, zeros, to);
      subtract_bytes(from + kSpan, zeros + kSpan, to + kLanes);
    }
    // The tiles prefetch the next stretch between them.
    const int8_t* ahead = from;
    const int64_t share = pairs * kPairBytes / 8;
    const int16_t* left = block.left + 2 * done;
    int64_t row = 0;
    for (; row + kTileRows - 1 <= block.rows; row += kTileRows) {
      for (int64_t at = 0; at < share && ahead < from + pairs * kPairBytes;
           at += kCacheLine, ahead += kCacheLine) {
        __builtin_prefetch(ahead, 0, 2);
      }
      multiply_pairs<kTileRows>(left + row * block.left_stride, block.left_stride, stretch, pairs, done > 0,
                                block.sums + row * kSpan);
    }
    for (; row < block.rows; row += 2) {
      multiply_pairs<2>(left + row * block.left_stride, block.left_stride, stretch, pairs, done > 0,
                        block.sums + row * kSpan);
    }
  }
}

}  // namespace whittle
