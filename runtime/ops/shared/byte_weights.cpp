#include "ops/shared/byte_weights.hpp"

namespace whittle {

Status pack_bytes_once(const Setup& op, size_t weights, size_t zero_points, int64_t layout, int64_t size,
                       FunctionRef<Status(int8_t*)> pack, const int8_t*& packed) {
  // A single zero point is identified by its value, so that nodes can share the packed weights even if each
  // has its own constant for the zero point.
  const Tensor* zero = op.constant(zero_points);
  const int64_t count = zero != nullptr ? zero->count() : 0;
  const float* memory = nullptr;
  TRY(op.pack_once(
      weights, layout * 256 + (count == 1 ? *zero->data<uint8_t>() : 0), ceil_div(size, sizeof(float)),
      [&](float* fresh) { return pack(reinterpret_cast<int8_t*>(fresh)); }, memory,
      count > 1 ? op.input(zero_points) : nullptr));
  packed = reinterpret_cast<const int8_t*>(memory);
  op.consume(zero_points);
  return {};
}

}  // namespace whittle
