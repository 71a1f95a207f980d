// Loops that combine rows element by element, in vectors of 16 bytes, which every CPU has. simd/folds.hpp has
// wider ones for f32.
#pragma once

#include "kernels/simd/folds.hpp"

namespace whittle {

// A FoldRows for f32 and f64.
template <class T>
void fold_sums(const Fold& fold);
// The same for those, i8 and u8. It skips a NaN, unless that is the first tap.
template <class T>
void fold_maxima(const Fold& fold);

// For f32 and f64. Adds how far each element of a column is from its `centre` to `sums`, and the square of
// that to `squares`.
template <class T>
void add_deviations(const T* x, int64_t rows, int64_t columns, const T* centre, double* sums,
                    double* squares);

}  // namespace whittle
