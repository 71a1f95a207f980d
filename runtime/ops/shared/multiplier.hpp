// Matrix products of any number type behind one interface: Gemm for f32, and plain loops for the rest.
#pragma once

#include "kernels/elementwise.hpp"
#include "kernels/gemm.hpp"
#include "ops/shared/pacer.hpp"

namespace whittle {

// Like Product, for any element type. The panel that starts at column n of the right operand is at
// `packed_right + n * depth`.
template <class T>
struct Matrices {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
  const T* left = nullptr;
  int64_t left_stride = 0;
  const T* packed_right = nullptr;
  T* out = nullptr;
  int64_t out_stride = 0;
  // One for each column.
  const T* bias = nullptr;
};

// Its panels are one column wide. Integers wrap around.
template <class T>
class PlainMultiplier {
 public:
  explicit PlainMultiplier(Isa /*isa*/) {}

  int64_t tile_rows() const { return 1; }
  int64_t packed_size(int64_t depth, int64_t columns) const { return depth * columns; }
  void pack(const T* right, int64_t depth, int64_t columns, int64_t depth_stride, int64_t column_stride,
            T* packed) const {
    for (int64_t column = 0; column < columns && depth > 0; ++column) {
      for (int64_t k = 0; k < depth; ++k) *packed++ = right[k * depth_stride + column * column_stride];
    }
  }
  void multiply(Workers workers, const Matrices<T>& m) const {
    Pacer pacer(workers);
    for (int64_t row = 0; row < m.rows; ++row) {
      for (int64_t column = 0; column < m.columns; ++column) {
        if (pacer.stop(m.depth)) return;
        Wrapping<T> sum = m.bias != nullptr ? m.bias[column] : 0;
        for (int64_t k = 0; k < m.depth; ++k) {
          sum += static_cast<Wrapping<T>>(m.left[row * m.left_stride + k]) *
                 m.packed_right[column * m.depth + k];
        }
        m.out[row * m.out_stride + column] = static_cast<T>(sum);
      }
    }
  }
};

class FloatMultiplier : public Gemm {
 public:
  using Gemm::Gemm;

  void multiply(Workers workers, const Matrices<float>& m) const {
    Gemm::multiply(workers, {.rows = m.rows,
                             .columns = m.columns,
                             .depth = m.depth,
                             .left = m.left,
                             .left_stride = m.left_stride,
                             .packed_right = m.packed_right,
                             .out = m.out,
                             .out_stride = m.out_stride,
                             .epilogue = {.bias = m.bias}});
  }
};

template <class T>
using Multiplier = std::conditional_t<std::is_same_v<T, float>, FloatMultiplier, PlainMultiplier<T>>;

}  // namespace whittle
