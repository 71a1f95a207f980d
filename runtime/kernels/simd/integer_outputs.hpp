// Writers convert a tile of integer sums to the output's type and store it. Each writer serves one panel.
#pragma once

#include "kernels/simd/integer_gemm.hpp"
#include "kernels/simd/integer_vectors.hpp"

namespace whittle {
namespace {

constexpr int kIntegerRows = IntegerPanel::kTileRows;

// A panel's width of sums.
struct WordRow {
  Words first;
  Words second;
};

// Writes the sums as i32 or, if `Rescale`, as f32 times the scales plus the offsets.
template <bool Rescale>
class WordWriter {
 public:
  WHITTLE_INLINE explicit WordWriter(const IntegerPanel& block)
      : to_(static_cast<int32_t*>(block.output.data) + block.row * block.output.stride + block.column),
        stride_(block.output.stride),
        columns_(block.columns),
        scales_(Rescale ? block.output.scales + block.column : nullptr),
        offsets_(Rescale ? block.output.offsets + block.column : nullptr) {}

  WHITTLE_INLINE void operator()(WordRow a, WordRow b, WordRow c, WordRow d, int64_t row,
                                 int64_t rows) const {
    int32_t some[kIntegerRows * kSpan];
    const bool whole = rows >= kIntegerRows && columns_ == kSpan;
    int32_t* to = whole ? to_ + row * stride_ : some;
    const int64_t step = whole ? stride_ : kSpan;
    write(a, to);
    write(b, to + step);
    write(c, to + 2 * step);
    write(d, to + 3 * step);
    if (whole) [[likely]]
      return;
    for (int64_t at = 0; at < min<int64_t>(rows, kIntegerRows); ++at) {
      copy_bytes(to_ + (row + at) * stride_, some + at * kSpan, columns_ * sizeof(int32_t));
    }
  }

 private:
  WHITTLE_INLINE void write(Words sums, int32_t* to, int64_t lane) const {
    if constexpr (Rescale) {
      sums = hn::BitCast(kI32, hn::ConvertTo(kF32, sums) * load(scales_ + lane) + load(offsets_ + lane));
    }
    store(sums, to + lane);
  }
  WHITTLE_INLINE void write(WordRow sums, int32_t* to) const {
    write(sums.first, to, 0);
    write(sums.second, to, kLanes);
  }

  int32_t* to_;
  int64_t stride_;
  int64_t columns_;
  const float* scales_;
  const float* offsets_;
};

WHITTLE_INLINE FloatRow scaled(WordRow sums, const float* scales) {
  return {hn::ConvertTo(kF32, sums.first) * load(scales),
          hn::ConvertTo(kF32, sums.second) * load(scales + kLanes)};
}

// Writes the sums times the scales, rounded and encoded as bytes.
class ByteWriter {
 public:
  WHITTLE_INLINE explicit ByteWriter(const IntegerPanel& block)
      : encode_(block.output.code),
        to_(static_cast<uint8_t*>(block.output.data) + block.row * block.output.stride + block.column),
        stride_(block.output.stride),
        columns_(block.columns),
        scales_(block.output.scales + block.column) {}

  WHITTLE_INLINE void operator()(WordRow a, WordRow b, WordRow c, WordRow d, int64_t row,
                                 int64_t rows) const {
    encode_.tile(scaled(a, scales_), scaled(b, scales_), scaled(c, scales_), scaled(d, scales_),
                 to_ + row * stride_, stride_, rows, columns_);
  }

 private:
  ByteEncoder encode_;
  uint8_t* to_;
  int64_t stride_;
  int64_t columns_;
  const float* scales_;
};

// The accumulators of a row. Tiles declare a separate variable for each row, since g++ may keep an array of
// them in memory.
struct RowSums {
  PairSums first;
  PairSums second;

  WHITTLE_INLINE explicit RowSums(const int32_t* start) {
    first.start(load(start));
    second.start(load(start + kLanes));
  }
  WHITTLE_INLINE WordRow total() const { return {first.total(), second.total()}; }
};

}  // namespace
}  // namespace whittle
