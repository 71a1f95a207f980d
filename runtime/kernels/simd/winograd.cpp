// The transforms of Winograd's F(4x4, 3x3). Each is a 1-D transform down the columns and then along the rows.
// The last vector of channels is shifted back to stay in bounds.
#include "kernels/simd/winograd.hpp"

#include "kernels/simd/vectors.hpp"

namespace whittle {
namespace {

constexpr float kNear2 = kWinogradNear * kWinogradNear;
constexpr float kFar2 = kWinogradFar * kWinogradFar;

// Point p's output is the input weighted by the coefficients of the product of (x - q) over the other points.
template <class Read, class Write>
WHITTLE_INLINE void to_points(Read read, Write write) {
  const Floats d[] = {read(0), read(1), read(2), read(3), read(4), read(5)};
  const auto end_point = [&](int first) {
    return hn::MulAdd(d[first], splat(kNear2 * kFar2),
                      hn::NegMulAdd(d[first + 2], splat(kNear2 + kFar2), d[first + 4]));
  };
  const auto point_pair = [&](int first, float point, float other_squared) {
    const Floats even = hn::NegMulAdd(d[2], splat(other_squared), d[4]);
    const Floats odd = hn::NegMulAdd(d[1], splat(other_squared), d[3]);
    write(first, hn::MulAdd(odd, splat(point), even));
    write(first + 1, hn::NegMulAdd(odd, splat(point), even));
  };
  write(0, end_point(0));
  point_pair(1, kWinogradNear, kFar2);
  point_pair(3, kWinogradFar, kNear2);
  write(5, end_point(1));
}

// Output k is the sum over the points of point^k times its value.
template <class Read, class Write>
WHITTLE_INLINE void from_points(Read read, Write write) {
  const Floats near_even = read(1) + read(2);
  const Floats near_odd = read(1) - read(2);
  const Floats far_even = read(3) + read(4);
  const Floats far_odd = read(3) - read(4);
  write(0, read(0) + near_even + far_even);
  write(1, hn::MulAdd(near_odd, splat(kWinogradNear), far_odd * splat(kWinogradFar)));
  write(2, hn::MulAdd(near_even, splat(kNear2), far_even * splat(kFar2)));
  write(3, hn::MulAdd(near_odd, splat(kNear2 * kWinogradNear),
                      hn::MulAdd(far_odd, splat(kFar2 * kWinogradFar), read(5))));
}

}  // namespace

template <Isa Target>
void WinogradKernels<Target>::magnitudes(const float* x, int64_t rows, int64_t columns, int32_t* largest) {
  const auto bits_at = [](const float* from) { return hn::BitCast(kI32, hn::Abs(load(from))); };
  for (int64_t row = 0; row < rows; ++row, x += columns) {
    auto most = bits_at(x + columns - kLanes);
    for (int64_t at = 0; at + kLanes < columns; at += kLanes) most = hn::Max(most, bits_at(x + at));
    largest[row] = hn::GetLane(hn::MaxOfLanes(kI32, most));
  }
}

// Evaluates the taps as a polynomial at each point, and divides by the product of that point's distances from
// the others.
template <Isa Target>
void WinogradKernels<Target>::winograd_filter(const float* taps, int64_t tap_stride, float* points,
                                              int64_t point_stride, int64_t count) {
  for (int64_t i = 0; i < count; i += kLanes) {
    const Floats first = load(taps + i);
    const Floats middle = load(taps + tap_stride + i);
    const Floats last = load(taps + 2 * tap_stride + i);
    const auto point_pair = [&](int64_t row, float point, float other_squared) {
      const Floats scale = splat(1 / (2 * point * point * (point * point - other_squared)));
      const Floats even = hn::MulAdd(last, splat(point * point), first);
      store(hn::MulAdd(middle, splat(point), even) * scale, points + row * point_stride + i);
      store(hn::NegMulAdd(middle, splat(point), even) * scale, points + (row + 1) * point_stride + i);
    };
    store(first * splat(1 / (kNear2 * kFar2)), points + i);
    point_pair(1, kWinogradNear, kFar2);
    point_pair(3, kWinogradFar, kNear2);
    store(last, points + 5 * point_stride + i);
  }
}

template <Isa Target>
void WinogradKernels<Target>::winograd_input(const WinogradTile& tile) {
  const int64_t stride = tile.point_stride;
  for (int64_t next = 0; next < tile.channels; next += kLanes) {
    const int64_t channel = min(next, tile.channels - kLanes);
    Floats half[kWinogradIn][kWinogradIn];
    for (int x = 0; x < kWinogradIn; ++x) {
      to_points([&](int y) { return load(tile.in[y * kWinogradIn + x] + channel); },
                [&](int y, Floats value) { half[y][x] = value; });
    }
    float* points = tile.points + channel;
    for (int y = 0; y < kWinogradIn; ++y, points += kWinogradIn * stride) {
      to_points([&](int x) { return half[y][x]; },
                [&](int x, Floats value) { store(value, points + x * stride); });
    }
  }
}

template <Isa Target>
void WinogradKernels<Target>::winograd_output(const WinogradTile& given) {
  // The fields are copied to locals, since a vector store may alias anything and would force them to be
  // reloaded.
  const int64_t channels = given.channels;
  const int64_t stride = given.point_stride;
  const int columns = given.columns;
  const float* residual = given.residual;
  float* out = given.out;
  const Floats low = splat(given.low);
  const Floats high = splat(given.high);
  for (int64_t next = 0; next < channels; next += kLanes) {
    const int64_t channel = min(next, channels - kLanes);
    Floats half[kWinogradOut][kWinogradIn];
    for (int x = 0; x < kWinogradIn; ++x) {
      const float* points = given.points + x * stride + channel;
      from_points([&](int64_t y) { return load(points + y * kWinogradIn * stride); },
                  [&](int y, Floats value) { half[y][x] = value; });
    }
    const Floats bias = load(given.bias + channel);
    for (int y = 0; y < given.rows; ++y) {
      const int64_t row = y * given.out_row_stride + channel;
      from_points([&](int x) { return half[y][x]; },
                  [&](int x, Floats value) {
                    if (x >= columns) return;
                    value += bias;
                    if (residual != nullptr) value += load(residual + row + x * channels);
                    store(between(value, low, high), out + row + x * channels);
                  });
    }
  }
}

template struct WinogradKernels<kTarget>;

}  // namespace whittle
