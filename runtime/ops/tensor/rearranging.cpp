// Operators that move or blank elements in a fixed pattern.
#include "kernels/permute.hpp"
#include "ops/framework/operator.hpp"
#include "ops/shared/layout.hpp"

#include CC_DOMAIN(ops_rearranging)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_rearranging);
namespace {

Status read_block_size(const Setup& op, int64_t& block) {
  // The limit keeps a block size times any dimension within 64 bits.
  constexpr int64_t kLargestBlock = 1 << 14;
  TRY(op.require_int("blocksize", block));
  REQUIRE(block > 0 && block <= kLargestBlock, "attribute 'blocksize' is out of range");
  return {};
}

// Reads the input as having the shape `split`, and transposes that into an output of `shape`.
Status shuffle(Call& call, const Shape& split, const Shape& order, const Shape& shape) {
  const Tensor& x = call.in(0);
  const Layout layout(call);
  TRY(call.allocate(0, layout.stored(shape)));
  if (x.count() == 0) return {};
  View from{layout.in_file(x.shape()), layout.in_file(x.shape().strides())};
  View to{shape, layout.in_file(call.out().shape().strides())};
  // Both only cut axes into parts, which always succeeds.
  from.reshape(split);
  to.reshape(permuted(split, order));
  tiled_copy(call.workers(), size_of(x.type()), x.data(), from.permuted(order), call.out().data(), to);
  return {};
}

Status keep_triangle(Call& call, bool upper) {
  const Tensor& x = call.in(0);
  REQUIRE(x.rank() >= 2, "the input needs at least two axes");
  const int64_t rows = x.shape().back(1);
  const int64_t columns = x.shape().back();
  int64_t diagonal = 0;
  TRY(call.scalar(1, diagonal));
  diagonal = clamp(diagonal, -rows, columns);
  TRY(call.allocate(0, x.shape()));
  if (x.count() == 0) return {};

  const size_t size = size_of(x.type());
  char* y = call.out().data();
  copy_bytes(y, x.data(), x.bytes());
  for (int64_t row = 0, count = x.count() / columns; row < count; ++row, y += columns * size) {
    const int64_t edge = clamp(row % rows + diagonal + (upper ? 0 : 1), 0, columns);
    zero_bytes(upper ? y : y + edge * size, (upper ? edge : columns - edge) * size);
  }
  return {};
}

Status reverse_sequences(Call& call, int batch_axis) {
  const Tensor& x = call.in(0);
  const Ints lengths = call.in(1).ints();
  REQUIRE(x.rank() >= 2 && call.in(1).count() == x.dim(batch_axis),
          "it needs one length for each entry of the batch");
  const int time_axis = 1 - batch_axis;
  const int64_t longest = x.dim(time_axis);
  for (const int64_t length : lengths)
    REQUIRE(length >= 0 && length <= longest, "a sequence length is out of range");
  TRY(call.allocate(0, x.shape()));
  if (x.count() == 0) return {};

  const size_t size = size_of(x.type());
  const Shape strides = x.shape().strides();
  for (size_t entry = 0; entry < lengths.size(); ++entry) {
    const auto offset = [&](int64_t time) {
      return (entry * strides[batch_axis] + time * strides[time_axis]) * size;
    };
    for (int64_t time = 0; time < longest; ++time) {
      const int64_t source = time < lengths[entry] ? lengths[entry] - 1 - time : time;
      copy_bytes(call.out().data() + offset(time), x.data() + offset(source), strides[1] * size);
    }
  }
  return {};
}

}  // namespace

WHITTLE_OPERATOR(onnx, DepthToSpace, 1, "T:T", kTakesChannelsLast) {
  int64_t block = 0;
  TRY(read_block_size(op, block));
  bool channel_first = false;
  TRY(op.get_choice("mode", "DCR|CRD", channel_first));
  return op.bind([=](Call& call) -> Status {
    const Shape x = Layout(call).in_file(call.in(0).shape());
    REQUIRE(x.rank() == 4 && x[1] % (block * block) == 0, "shape %s does not divide into blocks",
            x.text().chars);
    const int64_t channels = x[1] / (block * block);
    const Shape shape{x[0], channels, x[2] * block, x[3] * block};
    if (channel_first)
      return shuffle(call, {x[0], channels, block, block, x[2], x[3]}, {0, 1, 4, 2, 5, 3}, shape);
    return shuffle(call, {x[0], block, block, channels, x[2], x[3]}, {0, 3, 4, 1, 5, 2}, shape);
  });
}

WHITTLE_OPERATOR(onnx, SpaceToDepth, 1, "T:T", kTakesChannelsLast) {
  int64_t block = 0;
  TRY(read_block_size(op, block));
  return op.bind([block](Call& call) -> Status {
    const Shape x = Layout(call).in_file(call.in(0).shape());
    int64_t channels = 0;
    REQUIRE(x.rank() == 4 && x[2] % block == 0 && x[3] % block == 0 &&
                !__builtin_mul_overflow(x[1], block * block, &channels),
            "shape %s does not divide into blocks", x.text().chars);
    const int64_t height = x[2] / block;
    const int64_t width = x[3] / block;
    return shuffle(call, {x[0], x[1], height, block, width, block}, {0, 3, 5, 1, 2, 4},
                   {x[0], channels, height, width});
  });
}

WHITTLE_OPERATOR(onnx, Trilu, 14, "T|l:T") {
  return op.bind([upper = op.flag("upper", true)](Call& call) { return keep_triangle(call, upper); });
}

WHITTLE_OPERATOR(onnx, ReverseSequence, 10, "Tl:T") {
  const int64_t batch_axis = op.node().get_int("batch_axis", 1);
  const int64_t time_axis = op.node().get_int("time_axis", 0);
  REQUIRE(min(batch_axis, time_axis) == 0 && max(batch_axis, time_axis) == 1, "the two axes must be 0 and 1");
  return op.bind([batch_axis](Call& call) { return reverse_sequences(call, static_cast<int>(batch_axis)); });
}

}  // namespace whittle
