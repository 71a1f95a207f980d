#include "kernels/simd/folds.hpp"

#include "kernels/simd/math.hpp"

namespace whittle {
namespace {

// Taps are taken this many at a time. Their rows then stay in the cache while each vector's turn comes, and a
// long sum keeps its digits.
constexpr int64_t kTapsAtOnce = 64;

template <class Combine>
WHITTLE_INLINE void fold_rows(const Fold& given, float scale, Combine combine) {
  const Fold fold = given;
  for (int64_t first = 0; first < fold.taps; first += kTapsAtOnce) {
    const int64_t taps = min(fold.taps - first, kTapsAtOnce);
    const Floats factor = splat(first + taps == fold.taps ? scale : 1);
    const float* x = static_cast<const float*>(fold.x) + first * fold.tap_step;
    auto* y = static_cast<float*>(fold.y);
    for (int64_t row = 0; row < fold.rows; ++row, x += fold.x_step, y += fold.y_step) {
      const auto column = [&](int64_t at, auto read) __attribute__((always_inline)) {
        const float* tap = x + at;
        Floats result = read(tap);
        for (int64_t left = taps; --left > 0;) result = combine(result, read(tap += fold.tap_step));
        return (first > 0 ? combine(read(y + at), result) : result) * factor;
      };
      int64_t at = 0;
      for (; at + kLanes <= fold.count; at += kLanes)
        store(column(at, [](const float* from) { return load(from); }), y + at);
      const int64_t rest = fold.count - at;
      if (kLanes == 1 || rest == 0) continue;
      if constexpr (kHasFreeMasks) {
        const Part part(rest);
        part.store(column(at, [part](const float* from) { return part.load(from); }), y + at);
      } else {
        store_some(column(at, [rest](const float* from) { return load_some(from, rest); }), y + at, rest);
      }
    }
  }
}

}  // namespace

template <Isa Target>
void FoldKernels<Target>::add(const Fold& fold) {
  fold_rows(fold, static_cast<float>(fold.scale), [](Floats a, Floats b) { return a + b; });
}

template <Isa Target>
void FoldKernels<Target>::larger(const Fold& fold) {
  fold_rows(fold, 1, [](Floats a, Floats b) { return at_least(a, b); });
}

template <Isa Target>
void FoldKernels<Target>::greatest(const Fold& fold) {
  fold_rows(fold, 1, [](Floats a, Floats b) { return greater_of(a, b); });
}

template <Isa Target>
void FoldKernels<Target>::least(const Fold& fold) {
  fold_rows(fold, 1, [](Floats a, Floats b) { return lesser_of(a, b); });
}

template <Isa Target>
float FoldKernels<Target>::peak(const float* x, size_t count, float sign) {
  // Two chains hide the latency of a comparison.
  Floats even = splat(-kInfinity);
  Floats odd = even;
  for (; count >= size_t{2} * kLanes; count -= size_t{2} * kLanes, x += size_t{2} * kLanes) {
    even = greater_of(even, load(x) * splat(sign));
    odd = greater_of(odd, load(x + kLanes) * splat(sign));
  }
  for (size_t at = 0; at < count; at += kLanes)
    even =
        greater_of(even, load_some(x + at, min<size_t>(count - at, kLanes), -kInfinity * sign) * splat(sign));
  even = greater_of(even, odd);
  return hn::AllFalse(kF32, hn::IsNaN(even)) ? max_of_lanes(even) : __builtin_nanf("");
}

template <Isa Target>
size_t FoldKernels<Target>::find(const float* x, size_t count, float sign, float bound) {
  size_t at = 0;
  for (; at + kLanes <= count; at += kLanes) {
    const auto below = load(x + at) * splat(sign) < splat(bound);
    if (!hn::AllTrue(kF32, below)) return at + hn::FindFirstTrue(kF32, hn::Not(below));
  }
  while (at < count && x[at] * sign < bound) ++at;
  return at;
}

template struct FoldKernels<kTarget>;

}  // namespace whittle
