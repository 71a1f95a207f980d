// Operators that pick elements by indices or by a condition.
#include "ops/framework/operator.hpp"
#include "ops/shared/indices.hpp"
#include "ops/shared/pacer.hpp"

#include CC_DOMAIN(ops_gathering)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_gathering);
namespace {

// The size in bytes of each float in an element, whose sign bit must be ignored to recognize -0. Returns 0
// for other types.
size_t signed_zero_period(DType type) {
  if (type == DType::c64 || type == DType::c128) return size_of(type) / 2;
  return is_half(type) || type == DType::f32 || type == DType::f64 ? size_of(type) : 0;
}

bool is_nonzero(const Tensor& x, int64_t at) {
  if (x.type() == DType::string) return x.data<StringRef>()[at].get().size != 0;
  const size_t size = size_of(x.type());
  const size_t period = signed_zero_period(x.type());
  const uint8_t* bytes = x.data<uint8_t>() + at * size;
  unsigned bits = 0;
  for (size_t i = 0; i < size; ++i) bits |= ((i + 1) & (period - 1)) == 0 ? bytes[i] & 0x7fU : bytes[i];
  return bits != 0;
}

int64_t count_nonzero(const Tensor& x, Pacer& pacer) {
  int64_t found = 0;
  for (int64_t at = 0, count = x.count(); at < count && !pacer.stop(); ++at)
    found += is_nonzero(x, at) ? 1 : 0;
  return found;
}

Status compress(Call& call, Ints given_axis) {
  const Tensor& x = call.in(0);
  const Tensor& condition = call.in(1);
  Shape shape = given_axis.empty() ? Shape{x.count()} : x.shape();
  int axis = 0;
  if (!given_axis.empty()) TRY(resolve_axis(given_axis[0], x.rank(), axis));
  // As in onnxruntime, a condition of any shape is read as a list.
  const int64_t size = shape[axis];
  const Span<const bool> kept(condition.data<bool>(), min(condition.count(), size));
  shape[axis] = 0;
  for (const bool keep : kept) shape[axis] += keep ? 1 : 0;
  TRY(call.allocate(0, shape));
  if (shape.count() == 0) return {};

  const size_t row = shape.count(axis + 1) * size_of(x.type());
  char* y = call.out().data();
  for (int64_t outer = 0; outer < shape.count(0, axis); ++outer) {
    for (size_t at = 0; at < kept.size(); ++at) {
      if (!kept[at]) continue;
      copy_bytes(y, x.data() + (outer * size + at) * row, row);
      y += row;
    }
  }
  return {};
}

}  // namespace

WHITTLE_OPERATOR(onnx, GatherElements, 11, "TI:T") {
  return op.bind([axis = op.node().get_int("axis", 0)](Call& call) -> Status {
    const Tensor& x = call.in(0);
    TRY(call.allocate(0, call.in(1).shape()));
    char* y = call.out().data();
    const size_t size = size_of(x.type());
    return for_each_element_index(
        call.workers(), x.shape(), call.in(1), axis,
        [&](int64_t at, int64_t offset) { copy_bytes(y + at * size, x.data() + offset * size, size); });
  });
}

WHITTLE_OPERATOR(onnx, GatherND, 11, "TI:T") {
  return op.bind([batch_rank = op.node().get_int("batch_dims", 0)](Call& call) -> Status {
    const Tensor& x = call.in(0);
    TupleIndices tuples(x.shape(), call.in(1));
    TRY(tuples.check(batch_rank));
    TRY(call.allocate(0, tuples.shape()));
    char* y = call.out().data();
    const size_t size = size_of(x.type());
    const size_t slice = tuples.slice_count() * size;
    tuples.for_each(call.workers(), [&](int64_t at, int64_t offset) {
      copy_bytes(y + at * slice, x.data() + offset * size, slice);
    });
    return {};
  });
}

WHITTLE_OPERATOR(onnx, Compress, 9, "Tb:T") {
  return op.bind([axis = op.node().get_ints("axis")](Call& call) { return compress(call, axis); });
}

WHITTLE_OPERATOR(onnx, NonZero, 9, "A:l") {
  REQUIRE(op.type() <= DType::bf16, "input 0 cannot be %s", name_of(op.type()));
  return op.bind([](Call& call) -> Status {
    const Tensor& x = call.in(0);
    Pacer pacer(call.workers());
    const int64_t found = count_nonzero(x, pacer);
    TRY(call.allocate(0, {x.rank(), found}));
    auto* y = call.out().data<int64_t>();
    Shape position = Shape::filled(x.rank(), 0);
    for (int64_t at = 0, column = 0; column < found && !pacer.stop(); ++at, advance(position, x.shape())) {
      if (!is_nonzero(x, at)) continue;
      for (int axis = 0; axis < x.rank(); ++axis) y[axis * found + column] = position[axis];
      ++column;
    }
    return {};
  });
}

}  // namespace whittle
