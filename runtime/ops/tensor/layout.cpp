// Operators that read or change a tensor's shape. Only Transpose moves data.
#include "ops/shared/layout.hpp"
#include "kernels/permute.hpp"
#include "ops/framework/operator.hpp"
#include "ops/shared/leniency.hpp"
#include "ops/shared/reshaping.hpp"

#include CC_DOMAIN(ops_layout)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_layout);
namespace {

constexpr bool kShapesOfImages = CC_KEPT(passes, "channels_last.shape");
constexpr bool kWidens = CC_KEPT(passes, "channels_last.operands");

// An average is usually the end of a classifier, with one pixel or a few, for which tiles gain nothing.
bool follows_average(const Setup& op) {
  const Node* producer = op.input(0)->producer;
  return producer != nullptr && (producer->is("GlobalAveragePool") || producer->is("AveragePool"));
}

Status transpose_in_tiles(Call& call, const Shape& shape, const Shape& order) {
  const Tensor& x = call.in(0);
  const View from = View::dense(shape).permuted(order);
  const View to = View::dense(from.shape);
  if (from.coincides(to)) return call.alias(0, x, to.shape);
  TRY(call.allocate(0, to.shape));
  tiled_copy(call.workers(), size_of(x.type()), x.data(), from, call.out().data(), to);
  return {};
}

}  // namespace

WHITTLE_OPERATOR(onnx, Shape, 1, "A:l") {
  const int64_t start = op.node().get_int("start", 0);
  const int64_t end = op.node().get_int("end", kMaxRank);
  return op.bind([=](Call& call) -> Status {
    const Shape shape = kShapesOfImages ? Layout(call).in_file(call.peek(0).shape()) : call.peek(0).shape();
    const auto place = [&](int64_t axis) {
      return clamp(axis < 0 ? axis + shape.rank() : axis, 0, shape.rank());
    };
    TRY(call.allocate(0, {max(place(end) - place(start), 0)}));
    copy_bytes(call.out().data(), shape.begin() + place(start), call.out().bytes());
    return {};
  });
}

WHITTLE_OPERATOR(onnx, Size, 1, "A:l") {
  return op.bind([](Call& call) -> Status {
    TRY(call.allocate(0, {}));
    *call.out().data<int64_t>() = call.peek(0).count();
    return {};
  });
}

WHITTLE_OPERATOR(onnx, Reshape, 1, "T|l:T", kAliases) {
  op.attribute_to_input("shape", 1);
  REQUIRE(op.has(1), "input 1 is missing");
  return op.bind([allow_zero = is_one(op, "allowzero")](Call& call) -> Status {
    const Tensor& x = call.in(0);
    Shape shape;
    TRY(read_target(call, 1, x.shape(), allow_zero, shape));
    return call.alias(0, x, shape);
  });
}

WHITTLE_OPERATOR(onnx, Flatten, 1, "T:T", kAliases) {
  return op.bind([given = op.node().get_int("axis", 1)](Call& call) -> Status {
    const Tensor& x = call.in(0);
    int axis = x.rank();
    if (given != axis) TRY(resolve_axis(given, x.rank(), axis));
    return call.alias(0, x, {x.shape().count(0, axis), x.shape().count(axis)});
  });
}

WHITTLE_OPERATOR(onnx, Squeeze, 1, "T|l:T", kAliases) {
  op.attribute_to_input("axes", 1);
  return op.bind([](Call& call) -> Status {
    const Tensor& x = call.in(0);
    uint32_t listed = 0;
    TRY(resolve_axes_with_repeats(call.in(1).ints(), x.rank(), listed));
    Shape shape;
    for (int axis = 0; axis < x.rank(); ++axis) {
      const bool dropped = listed != 0 ? (listed >> axis & 1) != 0 : x.dim(axis) == 1;
      REQUIRE(!dropped || x.dim(axis) == 1, "axis %d of %s is not 1", axis, x.shape().text().chars);
      if (!dropped) shape.push(x.dim(axis));
    }
    return call.alias(0, x, shape);
  });
}

WHITTLE_OPERATOR(onnx, Unsqueeze, 1, "T|l:T", kAliases) {
  op.attribute_to_input("axes", 1);
  REQUIRE(op.has(1), "input 1 is missing");
  return op.bind([](Call& call) -> Status {
    const Tensor& x = call.in(0);
    Shape axes;
    TRY(call.list(1, axes));
    const int rank = x.rank() + axes.rank();
    uint32_t added = 0;
    TRY(resolve_axes(axes, rank, added));
    Shape shape;
    for (int axis = 0, next = 0; axis < rank; ++axis)
      shape.push((added >> axis & 1) != 0 ? 1 : x.dim(next++));
    return call.alias(0, x, shape);
  });
}

WHITTLE_OPERATOR(onnx, Transpose, 1, "T:T") {
  const auto tiled =
      !follows_average(op) && WHITTLE_FAST(op, ops_layout, "Transpose.tiles") ? transpose_in_tiles : nullptr;
  return op.bind([tiled, given = op.node().get_ints("perm")](Call& call) -> Status {
    const Tensor& x = call.in(0);
    Shape shape = x.shape();
    while (kWidens && call.node().fusion.widens && shape.size() < given.size()) shape.insert(0, 1);
    Shape order;
    TRY(read_order(given, shape.rank(), order));
    if (tiled != nullptr) return tiled(call, shape, order);
    TRY(call.allocate(0, permuted(shape, order)));
    transpose(call.workers(), size_of(x.type()), shape, order, x.data(), call.out().data());
    return {};
  });
}

}  // namespace whittle
