// The operators that the pass keep_quantized puts in the place of DequantizeLinear, an f32 operator and
// QuantizeLinear. Every scale and zero point is a constant with one element.
#include "kernels/bytes.hpp"
#include "kernels/simd/byte_rows.hpp"
#include "kernels/strided.hpp"
#include "ops/framework/operator.hpp"
#include "ops/shared/leniency.hpp"
#include "ops/shared/window.hpp"

#include CC_DOMAIN(ops_byte_steps)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_byte_steps);
namespace {

// The input at `index` is a scale, and the next one its zero point.
ByteScale scale_at(const Setup& op, size_t index) {
  if (!op.has(index)) return {};
  const Tensor& zero = *op.constant(index + 1);
  return {*op.constant(index)->data<float>(), byte_code(zero.type(), zero)};
}

struct Combine {
  void (*kernel)(const ByteCombination& how, const ByteOperand& a, const ByteOperand& b, uint8_t* y,
                 int64_t count);
  ByteCombination how;
  ByteScale scales[2];

  Status operator()(Call& call) const {
    const Tensor* operands[] = {&call.in(0), &call.in(1)};
    Shape shape;
    TRY(broadcast(operands[0]->shape(), operands[1]->shape(), shape));
    if (!call.take_over(0, shape) && !call.take_over(1, shape)) TRY(call.allocate(0, shape));
    const int64_t count = shape.count();
    if (count == 0) return {};
    const char* data[] = {operands[0]->data(), operands[1]->data()};
    const auto combine = [&](const Row& row) {
      const auto operand = [&](int side) {
        const DType type = operands[side]->type();
        return ByteOperand{data[side] + row.start[side] * size_of(type), row.step[side],
                           is_byte(type) ? &scales[side] : nullptr};
      };
      kernel(how, operand(0), operand(1), call.out().data<uint8_t>() + row.start[2], row.count);
    };

    // A number for each channel would make rows as short as a pixel. Repeating it makes them long.
    constexpr int64_t kRepeats = 64;
    constexpr int64_t kLongRow = 1024;
    for (int side = 0; side < 2; ++side) {
      const Tensor& few = *operands[side];
      const int64_t period = few.count();
      if (operands[1 - side]->count() != count || period != few.shape().back() || period == 1 ||
          period >= kLongRow || count < 2 * kRepeats * period)
        continue;
      char* repeated = nullptr;
      TRY(call.scratch(kRepeats * static_cast<int64_t>(few.bytes()), repeated));
      for (int64_t turn = 0; turn < kRepeats; ++turn)
        copy_bytes(repeated + turn * few.bytes(), few.data(), few.bytes());
      data[side] = repeated;
      const int64_t length = kRepeats * period;
      call.workers().run(ceil_div(count, length), [&](int64_t task, int /*worker*/) {
        Row row = {
            {task * length, task * length, task * length}, {1, 1, 1}, min(length, count - task * length)};
        row.start[side] = 0;
        combine(row);
      });
      return {};
    }
    const Shape strides[] = {broadcast_strides(operands[0]->shape(), shape.rank()),
                             broadcast_strides(operands[1]->shape(), shape.rank()), shape.strides()};
    for_each_row(call.workers(), shape, {strides, 3}, combine);
    return {};
  }
};

// Over channels-last images. A window has at most two axes and no dilation, unless it is the whole image.
struct Pool {
  void (*kernel)(const ByteWindow& window, uint8_t* y);
  ByteWindow common;
  WindowAttributes attributes;
  bool counts_padding;
  // With the padding, the part of a last window that `ceil_mode` puts past it.
  bool counts_overhang;

  Status operator()(Call& call) const {
    const Tensor& x = call.in(0);
    REQUIRE(x.rank() >= 3, "the input needs a batch, channels and at least one more axis");
    const Shape spatial = x.shape().slice(1, x.rank() - 1);
    const bool global = attributes.kernel.empty();
    Window window = {{spatial.count()}, {spatial.count()}, {1}, {1}, {0}, {0}, {1}};
    if (!global) TRY(attributes.place(spatial, Shape(attributes.kernel), window));
    Shape shape = x.shape();
    for (int axis = 0; axis < spatial.rank(); ++axis) shape[axis + 1] = global ? 1 : window.output[axis];
    TRY(call.allocate(0, shape));
    if (shape.count() == 0) return {};

    const int64_t channels = shape.back();
    const int64_t width = window.output.back();
    const int64_t height = window.output.back(1);
    const int64_t grain = kElementGrain / channels / max(window.kernel.count(), 1);
    call.workers().run_ranges(shape.count() / channels, max(grain, 1), [&](int64_t pixel, int64_t end) {
      ByteWindow own = common;
      own.channels = own.pixel_stride = channels;
      own.line_stride = window.input.back() * channels;
      own.lines = 1;
      for (; pixel < end; ++pixel) {
        int64_t first = pixel / width / height;
        int64_t taps = 1;
        for (int axis = 0; axis < window.rank(); ++axis) {
          const bool is_last = axis + 1 == window.rank();
          const int64_t length = window.input[axis];
          const int64_t start = (is_last ? pixel % width : pixel / width % height) * window.strides[axis] -
                                window.pads_before[axis];
          const auto taps_within = [&](int64_t low, int64_t high) {
            return max(min(start + window.kernel[axis], high) - max(start, low), 0);
          };
          (is_last ? own.pixels : own.lines) = taps_within(0, length);
          first = first * length + max(start, 0);
          taps *= !counts_padding   ? taps_within(0, length)
                  : counts_overhang ? window.kernel[axis]
                                    : taps_within(start, length + window.pads_after[axis]);
        }
        own.first = x.data<uint8_t>() + (own.pixels * own.lines == 0 ? 0 : first * channels);
        // A window that holds only padding averages to 0, and an image without pixels to NaN.
        own.factor = own.takes_largest || (taps == 0 && !global) ? 1 : 1 / static_cast<float>(taps);
        kernel(own, call.out().data<uint8_t>() + pixel * channels);
      }
    });
    return {};
  }
};

}  // namespace

// The second input has the result for each of the 256 bytes.
WHITTLE_OPERATOR(internal, LookUpBytes, 1, "TU:U") {
  return op.bind([look_up = WHITTLE_SIMD(op.isa(), ByteRowKernels, look_up)](Call& call) -> Status {
    const Tensor& x = call.in(0);
    if (!call.take_over(0, x.shape())) TRY(call.allocate(0, x.shape()));
    call.workers().run_ranges(x.count(), 4 * kElementGrain, [&](int64_t begin, int64_t end) {
      look_up(x.data<uint8_t>() + begin, call.in(1).data<uint8_t>(), call.out().data<uint8_t>() + begin,
              end - begin);
    });
    return {};
  });
}

// An Add or a Mul. After the two operands come the scales and zero points of the result, and of each operand
// that is not f32.
WHITTLE_OPERATOR(internal, CombineBytes, 1, "TUfV|fTfU:V") {
  const Fusion& fusion = op.node().fusion;
  return op.bind(Combine{WHITTLE_SIMD(op.isa(), ByteRowKernels, combine),
                         {op.flag("multiplies"), fusion.low, fusion.high, scale_at(op, 2)},
                         {scale_at(op, 4), scale_at(op, 6)}});
}

// A pool, with its attributes. The scales and zero points are the image's and the result's.
WHITTLE_OPERATOR(internal, PoolBytes, 1, "TfTfV:V", kCostly) {
  Pool pool{};
  pool.kernel = WHITTLE_SIMD(op.isa(), ByteRowKernels, pool);
  pool.common.takes_largest = op.flag("takes_largest");
  pool.common.input = scale_at(op, 1);
  pool.common.result = scale_at(op, 3);
  if (!op.flag("global")) {
    TRY(pool.attributes.read(op));
    pool.attributes.pooling = true;
    pool.attributes.ceil_mode = is_one(op, "ceil_mode");
    pool.counts_padding = !pool.common.takes_largest && op.flag("count_include_pad");
    pool.counts_overhang = op.flag("counts_overhang");
    // It only orders the indices, which this operator does not give.
    if (pool.common.takes_largest) op.flag("storage_order");
  }
  return op.bind(pool);
}

}  // namespace whittle
