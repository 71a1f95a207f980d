#include "kernels/elementwise.hpp"

namespace whittle {

void map_unary(Workers workers, const UnaryKernel& kernel, const Tensor& x, Tensor& y) {
  workers.run_ranges(x.count(), kElementGrain, [&](int64_t begin, int64_t end) {
    kernel.row(x.data() + begin * size_of(x.type()), y.data() + begin * size_of(y.type()), end - begin,
               kernel.parameters);
  });
}

void map_binary(Workers workers, BinaryRow row, const Tensor& a, const Tensor& b, Tensor& y) {
  const Shape strides[] = {broadcast_strides(a.shape(), y.rank()), broadcast_strides(b.shape(), y.rank()),
                           y.shape().strides()};
  for_each_row(workers, y.shape(), {strides, 3}, [&](const Row& at) {
    row(a.data() + at.start[0] * size_of(a.type()), at.step[0], b.data() + at.start[1] * size_of(b.type()),
        at.step[1], y.data() + at.start[2] * size_of(y.type()), at.count);
  });
}

}  // namespace whittle
