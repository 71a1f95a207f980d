#include "kernels/fold.hpp"

#include "base/basics.hpp"

namespace whittle {
namespace {

// `Lanes` is T, or a vector of T.
template <class Lanes, bool Sums, class T>
WHITTLE_INLINE void fold_column(const Fold& fold, const T* x, T* y) {
  Lanes result;
  copy_bytes(&result, x, sizeof(result));
  for (int64_t tap = 1; tap < fold.taps; ++tap) {
    Lanes next;
    copy_bytes(&next, x + tap * fold.tap_step, sizeof(next));
    if constexpr (Sums) {
      result += next;
    } else {
      result = result < next ? next : result;
    }
  }
  if constexpr (Sums) result *= static_cast<T>(fold.scale);
  copy_bytes(y, &result, sizeof(result));
}

template <bool Sums, class T>
WHITTLE_INLINE void fold_rows(const Fold fold) {
  using Vector [[gnu::vector_size(16)]] = T;
  constexpr int64_t kCount = 16 / sizeof(T);
  for (int64_t row = 0; row < fold.rows; ++row) {
    const T* x = static_cast<const T*>(fold.x) + row * fold.x_step;
    T* y = static_cast<T*>(fold.y) + row * fold.y_step;
    int64_t at = 0;
    for (; at + kCount <= fold.count; at += kCount) fold_column<Vector, Sums>(fold, x + at, y + at);
    for (; at < fold.count; ++at) fold_column<T, Sums>(fold, x + at, y + at);
  }
}

}  // namespace

template <class T>
void fold_sums(const Fold& fold) {
  fold_rows<true, T>(fold);
}

template <class T>
void fold_maxima(const Fold& fold) {
  fold_rows<false, T>(fold);
}

template <class T>
void add_deviations(const T* x, int64_t rows, int64_t columns, const T* centre, double* sums,
                    double* squares) {
  using Pair = double __attribute__((vector_size(16)));
  // So few rows stay in the cache until each pair of columns has had its turn.
  constexpr int64_t kRows = 16;
  for (; rows > 0; rows -= kRows, x += min(rows + kRows, kRows) * columns) {
    for (int64_t first = 0; first < columns; first += 2) {
      const int64_t second = min(first + 1, columns - 1);
      const Pair middle{centre[first], centre[second]};
      Pair sum{sums[first], sums[second]};
      Pair square{squares[first], squares[second]};
      for (int64_t row = 0; row < min(rows, kRows); ++row) {
        const Pair deviation = Pair{x[row * columns + first], x[row * columns + second]} - middle;
        sum += deviation;
        square += deviation * deviation;
      }
      sums[first] = sum[0];
      sums[second] = sum[1];
      squares[first] = square[0];
      squares[second] = square[1];
    }
  }
}

template void add_deviations(const float*, int64_t, int64_t, const float*, double*, double*);
template void add_deviations(const double*, int64_t, int64_t, const double*, double*, double*);
template void fold_sums<float>(const Fold&);
template void fold_sums<double>(const Fold&);
template void fold_maxima<float>(const Fold&);
template void fold_maxima<double>(const Fold&);
template void fold_maxima<int8_t>(const Fold&);
template void fold_maxima<uint8_t>(const Fold&);

}  // namespace whittle
