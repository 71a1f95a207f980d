// Determinants, by Gaussian elimination with partial pivoting in double precision.
#include <cmath>

#include "ops/framework/operator.hpp"
#include "ops/shared/pacer.hpp"
#include "ops/shared/reals.hpp"

#include CC_DOMAIN(ops_determinant)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_determinant);
namespace {

// Overwrites the matrix.
double determinant(double* matrix, int64_t size, Pacer& pacer) {
  // The exponent is kept apart, since the product may leave the range of a double and come back.
  double fraction = 1;
  int exponent = 0;
  for (int64_t step = 0; step < size; ++step) {
    double* top = matrix + step * size;
    double* pivot = top;
    for (double* row = top + size; row < matrix + size * size; row += size) {
      if (std::fabs(row[step]) > std::fabs(pivot[step]) || std::isnan(row[step])) pivot = row;
    }
    if (pivot[step] == 0) return 0;
    int shift = 0;
    fraction = std::frexp(fraction * (pivot == top ? pivot[step] : -pivot[step]), &shift);
    exponent += shift;
    for (int64_t column = step; column < size; ++column) {
      const double held = top[column];
      top[column] = pivot[column];
      pivot[column] = held;
    }
    for (double* row = top + size; row < matrix + size * size; row += size) {
      if (pacer.stop(size - step)) return 0;
      const double factor = row[step] / top[step];
      for (int64_t column = step + 1; column < size; ++column) row[column] -= factor * top[column];
    }
  }
  return std::ldexp(fraction, exponent);
}

}  // namespace

WHITTLE_OPERATOR(onnx, Det, 11, "~T:T", kCostly) {
  TRY(require_real(op, 0));
  return op.bind([](Call& call) -> Status {
    const Tensor& x = call.in(0);
    const int64_t size = x.shape().back();
    REQUIRE(x.rank() >= 2 && x.shape().back(1) == size, "shape %s does not hold square matrices",
            x.shape().text().chars);
    TRY(call.allocate(0, x.shape().slice(0, x.rank() - 2)));
    double* matrix = nullptr;
    TRY(call.scratch(min(size * size, x.count()), matrix));
    Pacer pacer(call.workers());
    for (int64_t index = 0, count = call.out().count(); index < count && !pacer.stop(); ++index) {
      for (int64_t at = 0; at < size * size; ++at) matrix[at] = real_at(x, index * size * size + at);
      set_real(call.out(), index, determinant(matrix, size, pacer));
    }
    return {};
  });
}

}  // namespace whittle
