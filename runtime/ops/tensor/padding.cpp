// Operators that add or remove elements at the borders of a tensor.
#include "kernels/narrow.hpp"
#include "kernels/strided.hpp"
#include "ops/framework/operator.hpp"
#include "ops/shared/layout.hpp"
#include "ops/shared/leniency.hpp"
#include "ops/shared/pacer.hpp"

#include CC_DOMAIN(ops_padding)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_padding);
namespace {

enum class Mode : uint8_t { constant, reflect, edge, wrap };

// The elements to add at the ends of each axis. Negative numbers remove elements, and that happens first.
struct Margins {
  explicit Margins(int rank) : before(Shape::filled(rank, 0)), after(before) {}

  Shape before;
  Shape after;
};

// Where an element outside [0, size) is copied from.
int64_t source_of(Mode mode, int64_t position, int64_t size) {
  if (mode == Mode::edge || size == 1) return clamp(position, 0, size - 1);
  const int64_t period = mode == Mode::wrap ? size : 2 * size - 2;
  const int64_t phase = (position % period + period) % period;
  return phase < size ? phase : period - phase;
}

// Grows the block of shape `filled` at `corner` to all of `y`, along one axis after another.
void extend_borders(Workers workers, Mode mode, Shape corner, Shape filled, Tensor& y) {
  const auto size = static_cast<int64_t>(size_of(y.type()));
  const Shape strides = y.shape().strides();
  Pacer pacer(workers);
  for (int axis = y.rank() - 1; axis >= 0; --axis) {
    const int64_t first = corner[axis];
    const int64_t length = filled[axis];
    corner[axis] = 0;
    filled[axis] = 1;
    char* base = y.data() + offset_of(corner, strides) * size;
    for (int64_t at = 0; at < y.dim(axis); ++at) {
      if (at >= first && at < first + length) continue;
      if (pacer.stop(filled.count())) return;
      const int64_t source = first + source_of(mode, at - first, length);
      const char* from = base + source * strides[axis] * size;
      char* to = base + at * strides[axis] * size;
      if (filled.count() == 1) {
        copy_bytes(to, from, size);
      } else {
        strided_copy(workers, size, filled, from, strides, to, strides);
      }
    }
    filled[axis] = y.dim(axis);
  }
}

// Sets all of `y` that is outside the block of shape `kept` at `corner`.
void fill_borders(Workers workers, const void* value, const Shape& corner, const Shape& kept, Tensor& y) {
  const size_t size = size_of(y.type());
  const Shape strides = y.shape().strides();
  const Shape repeat = Shape::filled(y.rank(), 0);
  Shape slab = y.shape();
  char* start = y.data();
  for (int axis = 0; axis < y.rank(); ++axis) {
    const int64_t end = corner[axis] + kept[axis];
    slab[axis] = corner[axis];
    strided_copy(workers, size, slab, value, repeat, start, strides);
    slab[axis] = y.dim(axis) - end;
    strided_copy(workers, size, slab, value, repeat, start + end * strides[axis] * size, strides);
    slab[axis] = kept[axis];
    start += corner[axis] * strides[axis] * size;
  }
}

// A null `value` stands for zero.
Status pad(Call& call, const Margins& margins, Mode mode, const void* value) {
  const Tensor& x = call.in(0);
  Shape shape;
  Shape kept;
  Shape from;
  Shape to;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t before = margins.before[axis];
    const int64_t after = margins.after[axis];
    REQUIRE(min(before, after) >= -kMaxElements && max(before, after) <= kMaxElements, "a pad is too large");
    shape.push(x.dim(axis) + before + after);
    kept.push(max(x.dim(axis) + min(before, 0) + min(after, 0), 0));
    from.push(max(-before, 0));
    to.push(max(before, 0));
  }
  TRY(call.allocate(0, shape));
  Tensor& y = call.out();
  if (y.count() == 0) return {};
  const size_t size = size_of(x.type());
  constexpr double kZero[2] = {};
  if (value == nullptr) value = kZero;
  if (kept.count() == 0) {
    REQUIRE(mode == Mode::constant, "there are no elements to pad with");
    fill(y.data(), y.count(), value, size);
    return {};
  }
  strided_copy(call.workers(), size, kept, x.data() + offset_of(from, x.shape().strides()) * size,
               x.shape().strides(), y.data() + offset_of(to, shape.strides()) * size, shape.strides());
  if (mode == Mode::constant) {
    fill_borders(call.workers(), value, to, kept, y);
  } else {
    extend_borders(call.workers(), mode, to, kept, y);
  }
  return {};
}

// Makes the axes non-negative. If `all` is set, the empty list is replaced by every axis.
Status normalize_axes(int rank, bool all, Shape& axes) {
  uint32_t listed = 0;
  TRY(resolve_axes_with_repeats(axes, rank, listed));
  for (int at = 0; at < axes.rank(); ++at) axes[at] = (axes[at] + rank) % rank;
  while (all && axes.rank() < rank) axes.push(axes.rank());
  return {};
}

// Before opset 11 the padding value is a float attribute. `value` stays null if it is zero.
Status attribute_value(Setup& op, const void*& value) {
  const float given = op.node().get_float("value", 0);
  if (given == 0) return {};
  if (op.type() == DType::f32) value = op.region().make<float>(given);
  if (op.type() == DType::f64) value = op.region().make<double>(given);
  if (op.type() == DType::f16) value = op.region().make<uint16_t>(encode_f16(given));
  REQUIRE(value != nullptr, "attribute 'value' cannot pad %s", name_of(op.type()));
  return {};
}

}  // namespace

WHITTLE_OPERATOR(onnx, Pad, 1, "T|lTI:T", kTakesChannelsLast) {
  op.attribute_to_input(op.opset() == 1 ? "paddings" : "pads", 1);
  REQUIRE(op.has(1), "input 1 is missing");
  Mode mode{};
  TRY(op.get_choice("mode", "constant|reflect|edge|wrap", mode));
  const void* fixed_value = nullptr;
  TRY(attribute_value(op, fixed_value));
  return op.bind([=](Call& call) -> Status {
    const int rank = call.in(0).rank();
    Shape axes;
    TRY(call.list(3, axes));
    TRY(normalize_axes(rank, !call.has(3), axes));
    const Ints pads = call.in(1).ints();
    REQUIRE(pads.size() == 2 * axes.size(), "it needs two pads for each of %d axes", axes.rank());
    Margins margins(rank);
    for (int at = 0; at < axes.rank(); ++at) {
      const int axis = Layout(call).stored(static_cast<int>(axes[at]));
      margins.before[axis] = pads[at];
      margins.after[axis] = pads[axes.size() + at];
    }
    const Tensor& value = call.in(2);
    REQUIRE(value.count() <= 1, "the value to pad with must have one element");
    return pad(call, margins, mode, value.count() == 1 ? value.data<void>() : fixed_value);
  });
}

WHITTLE_OPERATOR(onnx, CenterCropPad, 18, "TI:T") {
  return op.bind([given = op.node().get_ints("axes")](Call& call) -> Status {
    const Tensor& x = call.in(0);
    Shape axes(given);
    TRY(normalize_axes(x.rank(), given.empty(), axes));
    Shape sizes;
    TRY(call.list(1, sizes));
    TRY(sizes.check());
    REQUIRE(sizes.rank() == axes.rank(), "it needs one size for each of %d axes", axes.rank());
    Margins margins(x.rank());
    for (int at = 0; at < axes.rank(); ++at) {
      const int axis = static_cast<int>(axes[at]);
      const int64_t growth = sizes[at] - x.dim(axis);
      margins.before[axis] = growth / 2;
      margins.after[axis] = growth - growth / 2;
    }
    return pad(call, margins, Mode::constant, nullptr);
  });
}

}  // namespace whittle
