// The last vector of channels is shifted back to stay in bounds.
#include "kernels/simd/winograd_line.hpp"

#include "kernels/simd/vectors.hpp"

namespace whittle {

template <Isa Target>
void LineKernels<Target>::line_filter(const float* taps, int64_t tap_count, const float* factors,
                                      float* points, int64_t point_stride, int64_t count) {
  for (int64_t at = 0; at < count; at += kLanes) {
    Floats sums[kLinePoints];
    WHITTLE_UNROLL for (Floats& sum : sums) sum = splat(0);
    for (int64_t tap = 0; tap < tap_count; ++tap) {
      const Floats weights = load(taps + tap * count + at);
      WHITTLE_UNROLL for (int point = 0; point < kLinePoints; ++point) sums[point] =
          hn::MulAdd(weights, splat(factors[tap * kLinePoints + point]), sums[point]);
    }
    WHITTLE_UNROLL for (int point = 0; point < kLinePoints; ++point)
        store(sums[point], points + point * point_stride + at);
  }
}

// Point p gets the input weighted by the coefficients of the product of (x - q) over the other points.
template <Isa Target>
void LineKernels<Target>::line_input(const LineTile& given) {
  constexpr float kA = kLinePairs[0] * kLinePairs[0];
  constexpr float kB = kLinePairs[1] * kLinePairs[1];
  constexpr float kC = kLinePairs[2] * kLinePairs[2];
  const int64_t channels = given.channels;
  const int64_t stride = given.point_stride;
  for (int64_t next = 0; next < channels; next += kLanes) {
    const int64_t channel = min(next, channels - kLanes);
    float* points = given.points + channel;
    Floats d[kLinePoints];
    WHITTLE_UNROLL for (int at = 0; at < kLinePoints; ++at) d[at] = load(given.in[at] + channel);
    // The product of (x * x - first) and (x * x - second), from d[start] on.
    const auto quartic = [&](int start, float first, float second) {
      return hn::MulAdd(d[start], splat(first * second),
                        hn::NegMulAdd(d[start + 2], splat(first + second), d[start + 4]));
    };
    const auto point_pair = [&](int64_t pair, float first, float second) {
      const Floats point = splat(kLinePairs[pair]);
      store(hn::MulAdd(quartic(1, first, second), point, quartic(2, first, second)),
            points + (2 * pair + 1) * stride);
      store(hn::NegMulAdd(quartic(1, first, second), point, quartic(2, first, second)),
            points + (2 * pair + 2) * stride);
    };
    store(hn::NegMulAdd(quartic(0, kB, kC), splat(kA), quartic(2, kB, kC)), points);
    point_pair(0, kB, kC);
    point_pair(1, kA, kC);
    point_pair(2, kA, kB);
    store(hn::NegMulAdd(quartic(1, kB, kC), splat(kA), quartic(3, kB, kC)),
          points + (kLinePoints - 1) * stride);
  }
}

// Output k is the sum over the points of point^k times its value. Infinity counts only in the last.
template <Isa Target>
void LineKernels<Target>::line_output(const LineTile& given) {
  // A copy, since a vector store may alias anything and would force the fields to be reloaded.
  const LineTile tile = given;
  for (int64_t next = 0; next < tile.channels; next += kLanes) {
    const int64_t channel = min(next, tile.channels - kLanes);
    const auto value_at = [&](int64_t point) {
      return load(tile.points + point * tile.point_stride + channel);
    };
    // What each pair adds to this output, and to the next one before its factor.
    Floats now[3];
    Floats later[3];
    WHITTLE_UNROLL for (int pair = 0; pair < 3; ++pair) {
      now[pair] = value_at(2 * pair + 1) + value_at(2 * pair + 2);
      later[pair] = value_at(2 * pair + 1) - value_at(2 * pair + 2);
    }
    for (int64_t k = 0, at = channel; k < tile.stored; ++k, at += tile.out_stride) {
      Floats sum = now[0] + now[1] + now[2];
      if (k == 0) sum += value_at(0);
      if (k == tile.outputs - 1) sum += value_at(kLinePoints - 1);
      sum += load(tile.bias + channel);
      if (tile.residual != nullptr) sum += load(tile.residual + at);
      store(between(sum, splat(tile.low), splat(tile.high)), tile.out + at);
      WHITTLE_UNROLL for (int pair = 0; pair < 3; ++pair) {
        const Floats used = now[pair];
        now[pair] = later[pair] * splat(kLinePairs[pair]);
        later[pair] = used * splat(kLinePairs[pair]);
      }
    }
  }
}

template struct LineKernels<kTarget>;

}  // namespace whittle
