#include "ops/shared/rotation.hpp"

#include "kernels/strided.hpp"

namespace whittle {

Status rotate(Call& call, const Rotation& rotation, FunctionRef<int64_t(int64_t, int64_t)> angles) {
  const Tensor& x = rotation.x;
  TRY(call.allocate(0, x.shape()));
  if (x.count() == 0) return {};
  const bool heads_first = x.rank() == 4;
  const int64_t heads = rotation.heads;
  const int64_t size = heads_first ? x.dim(3) : x.dim(2) / heads;
  const int64_t tokens = x.shape().back(1);
  const int64_t pairs = rotation.pairs;
  const int64_t step = rotation.interleaved ? 2 : 1;
  const int64_t partner = rotation.interleaved ? 1 : pairs;
  call.workers().run_ranges(x.count() / size, ceil_div(kElementGrain, size), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const int64_t first =
          angles(row / (heads * tokens), (heads_first ? row : row / heads) % tokens) * pairs;
      const float* cos = rotation.cosines.data<float>() + first;
      const float* sin = rotation.sines.data<float>() + first;
      const float* from = x.data<float>() + row * size;
      float* to = call.out().data<float>() + row * size;
      for (int64_t pair = 0, i = 0; pair < pairs; ++pair, i += step) {
        to[i] = cos[pair] * from[i] - sin[pair] * from[i + partner];
        to[i + partner] = sin[pair] * from[i] + cos[pair] * from[i + partner];
      }
      copy_bytes(to + 2 * pairs, from + 2 * pairs, (size - 2 * pairs) * sizeof(float));
    }
  });
  return {};
}

}  // namespace whittle
