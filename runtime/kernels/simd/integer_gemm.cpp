// What the tiles of 8-bit products share: packing, and the conversion of their sums.
#include "kernels/simd/integer_gemm.hpp"

#include "kernels/simd/integer_vectors.hpp"

namespace whittle {
namespace {

template <class Convert>
WHITTLE_INLINE void write_words(const IntegerOutput& output, const int32_t* sums, int64_t row, int64_t rows,
                                int64_t column, int64_t columns, Convert convert) {
  const int64_t stride = output.stride;
  int32_t* to = static_cast<int32_t*>(output.data) + row * stride + column;
  int32_t some[kSpan];
  for (; rows > 0; --rows, sums += kSpan, to += stride) {
    store(convert(load_row(sums)), columns >= kSpan ? to : some);
    if (columns < kSpan) [[unlikely]]
      copy_bytes(to, some, columns * sizeof(int32_t));
  }
}

}  // namespace

template <Isa Target>
int64_t IntegerGemmKernels<Target>::panel_width() {
  return kSpan;
}

template <Isa Target>
void IntegerGemmKernels<Target>::pack_quads(const uint8_t* from, int64_t stride, int64_t count, uint8_t flip,
                                            int32_t* to) {
  const auto quads = [&](const uint8_t* at) __attribute__((always_inline)) {
    return (load(at) | hn::ShiftLeft<8>(load(at + stride)) | hn::ShiftLeft<16>(load(at + 2 * stride)) |
            hn::ShiftLeft<24>(load(at + 3 * stride))) ^
           splat_byte(flip);
  };
  for (; count > 0; --count, from += 4 * stride, to += kSpan)
    store(WordRow{quads(from), quads(from + kLanes)}, to);
}

template <Isa Target>
void IntegerGemmKernels<Target>::write_integers(const IntegerOutput& output, const int32_t* sums, int64_t row,
                                                int64_t rows, int64_t column, int64_t columns) {
  write_words(output, sums, row, rows, column, columns, [](WordRow words) { return words; });
}

template <Isa Target>
void IntegerGemmKernels<Target>::write_floats(const IntegerOutput& output, const int32_t* sums, int64_t row,
                                              int64_t rows, int64_t column, int64_t columns) {
  const FloatRow scales = {load(output.scales + column), load(output.scales + column + kLanes)};
  const FloatRow offsets = {load(output.offsets + column), load(output.offsets + column + kLanes)};
  write_words(output, sums, row, rows, column, columns, [&](WordRow words) __attribute__((always_inline)) {
    const FloatRow reals = scaled(words, scales);
    return WordRow{hn::BitCast(kI32, reals.first + offsets.first),
                   hn::BitCast(kI32, reals.second + offsets.second)};
  });
}

template <Isa Target>
void IntegerGemmKernels<Target>::write_bytes(const IntegerOutput& output, const int32_t* sums, int64_t row,
                                             int64_t rows, int64_t column, int64_t columns) {
  constexpr int kRows = ByteEncoder::kRows;
  const ByteEncoder encode(output.code, output.bounds);
  const FloatRow scales = {load(output.scales + column), load(output.scales + column + kLanes)};
  const int64_t stride = output.stride;
  uint8_t* const to = static_cast<uint8_t*>(output.data) + row * stride + column;
  for (int64_t at = 0; at < rows; at += kRows) {
    const auto line = [&](int64_t index) __attribute__((always_inline)) {
      return scaled(load_row(sums + (at + index) * kSpan), scales);
    };
    encode.tile(line(0), line(1), line(2), line(3), to + at * stride, stride, rows - at, columns);
  }
}

template struct IntegerGemmKernels<kTarget>;

}  // namespace whittle
