// Operators that take parts of a tensor along its axes, or put parts together.
#include "kernels/strided.hpp"
#include "ops/framework/operator.hpp"
#include "ops/shared/growing_cache.hpp"
#include "ops/shared/indices.hpp"
#include "ops/shared/layout.hpp"
#include "ops/shared/pieces.hpp"
#include "ops/shared/reals.hpp"

#include CC_DOMAIN(ops_slicing)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_slicing);
namespace {

// At opset 1 the lengths have the type of the data.
Status lengths_from_reals(const Call& call, Tensor& lengths) {
  const Tensor& given = call.in(1);
  TRY(lengths.allocate(call.run().memory, DType::i64, given.shape()));
  for (int64_t at = 0; at < given.count(); ++at) {
    const double length =
        given.type() == DType::f16 ? decode_f16(given.data<uint16_t>()[at]) : real_at(given, at);
    lengths.data<int64_t>()[at] = from_real<int64_t>(length);
  }
  return {};
}

Status split(Call& call, int64_t given_axis, const Tensor& lengths) {
  const Tensor& x = call.in(0);
  int axis = 0;
  TRY(resolve_axis(given_axis, x.rank(), axis));
  axis = Layout(call).stored(axis);
  const auto count = static_cast<int64_t>(call.output_count());
  const int64_t total = x.dim(axis);
  const bool listed = lengths.count() > 0;
  if (listed) {
    REQUIRE(lengths.count() == count, "it needs one length for each output");
    TRY(check_lengths(lengths, total));
  } else {
    REQUIRE(call.node().opset >= 18 || total % count == 0, "shape %s does not split evenly",
            x.shape().text().chars);
  }
  Shape shape = x.shape();
  for (int64_t index = 0, start = 0; index < count; ++index, start += shape[axis]) {
    shape[axis] = listed ? lengths.index(index) : min(ceil_div(total, count), total - start);
    TRY(call.allocate(index, shape));
    cut_piece(call.workers(), x, axis, start, call.out(index));
  }
  return {};
}

Status slice(Call& call) {
  const Tensor& x = call.in(0);
  const int64_t count = call.in(1).count();
  for (size_t input = 2; input < call.input_count(); ++input) {
    REQUIRE(!call.has(input) || call.in(input).count() == count,
            "starts, ends, axes and steps differ in length");
  }
  Shape shape = x.shape();
  Shape strides = shape.strides();
  int64_t offset = 0;
  uint32_t seen = 0;
  for (int64_t at = 0; at < count; ++at) {
    int axis = 0;
    TRY(resolve_axis(call.has(3) ? call.in(3).index(at) : at, x.rank(), axis));
    REQUIRE((seen >> axis & 1) == 0, "axis %d is repeated", axis);
    seen |= 1U << axis;
    axis = Layout(call).stored(axis);
    const int64_t size = shape[axis];
    // The step is clamped, since a longer one takes the same single element and could overflow the stride.
    const int64_t step = call.has(4) ? clamp(call.in(4).index(at), -size - 1, size + 1) : 1;
    REQUIRE(step != 0, "a step is 0");
    const int64_t back = step < 0 ? 1 : 0;
    const int64_t start = clamp(from_start(call.in(1).index(at), size), 0, size - back);
    const int64_t given_end = call.in(2).index(at);
    // In onnxruntime the largest integer means "to the end" in either direction.
    const bool to_the_start = back == 1 && (given_end == INT32_MAX || given_end == INT64_MAX);
    const int64_t end = to_the_start ? -1 : clamp(from_start(given_end, size), -back, size - back);
    shape[axis] = max((end - start + step + 2 * back - 1) / step, 0);
    offset += max(start, 0) * strides[axis];
    strides[axis] *= step;
  }
  // Exporters write a Slice for each ":" in a subscript.
  if (offset == 0 && shape == x.shape()) return call.alias(0, x, shape);
  TRY(call.allocate(0, shape));
  const size_t size = size_of(x.type());
  strided_copy(call.workers(), size, shape, x.data() + offset * size, strides, call.out().data(),
               shape.strides());
  return {};
}

Status gather(Call& call, int64_t given_axis) {
  const Tensor& x = call.in(0);
  const Tensor& indices = call.in(1);
  int axis = 0;
  TRY(resolve_axis(given_axis, x.rank(), axis));
  const int64_t size = x.dim(axis);
  TRY(check_indices(indices, size));
  Shape shape = x.shape().slice(0, axis);
  shape.append(indices.shape());
  shape.append(x.shape().slice(axis + 1, x.rank()));
  TRY(call.allocate(0, shape));
  if (shape.count() == 0) return {};

  char* y = call.out().data();
  const int64_t count = indices.count();
  int64_t* sources = nullptr;
  TRY(call.scratch(count, sources));
  for (int64_t at = 0; at < count; ++at) sources[at] = from_start(indices.index(at), size);
  const int64_t inner = x.shape().count(axis + 1);
  const size_t bytes = inner * size_of(x.type());
  call.workers().run_ranges(shape.count() / inner, kElementGrain / inner, [&](int64_t begin, int64_t end) {
    for (int64_t block = begin / count, first = begin % count; begin < end; ++block, first = 0) {
      const int64_t length = min(count - first, end - begin);
      pick_slices(x.data() + block * size * bytes, bytes, Ints(sources + first, length), y + begin * bytes);
      begin += length;
    }
  });
  return {};
}

Status concatenate(const Call& call, int64_t axis) {
  const auto input = [&](size_t index) -> const Tensor& { return call.in(index); };
  return join_pieces(call, 0, call.input_count(), input, axis, false);
}

// Whether the node joins an input of its graph and something else into an output, as exporters write the step
// from a past key or value to the present one.
bool extends_cache(const Setup& op) {
  const Value& past = *op.input(0);
  return op.input_count() == 2 && past.producer == nullptr && past.constant == nullptr &&
         op.node().outputs[0]->is_output && (op.type() == DType::f32 || is_half(op.type()));
}

Status extend_cache(Call& call, const GrowingCache& cache, int64_t given_axis) {
  const Tensor& fresh = call.in(1);
  const Shape& past = call.peek(0).shape();
  const int64_t from_first = from_start(given_axis, fresh.rank());
  if (fresh.count() == 0 || past.rank() != fresh.rank() || from_first < 0 || from_first >= past.rank())
    return concatenate(call, given_axis);
  const auto axis = static_cast<int>(from_first);
  Shape shape = fresh.shape();
  shape[axis] = past[axis];
  if (shape != past) return concatenate(call, given_axis);
  shape[axis] += fresh.dim(axis);
  Lanes lanes;
  TRY(cache.extend(call, 0, 0, shape, axis, lanes));
  const auto size = static_cast<int64_t>(size_of(fresh.type()));
  const int64_t row = fresh.shape().count(axis);
  strided_copy(call.workers(), size, {past.count(0, axis), row}, fresh.data(), {row, 1},
               lanes.data + past.count(axis) * size, {lanes.stride / size, 1});
  return {};
}

}  // namespace

WHITTLE_OPERATOR(onnx, Concat, 1, "T*:T") {
  int64_t axis = op.node().get_int("axis", 1);
  if (op.opset() >= 4) TRY(op.require_int("axis", axis));
  if (extends_cache(op) && WHITTLE_FAST(op, ops_slicing, "Concat.cache")) {
    GrowingCache cache;
    TRY(cache.prepare(op));
    return op.bind([=](Call& call) { return extend_cache(call, cache, axis); });
  }
  return op.bind([axis](Call& call) { return concatenate(call, axis); });
}

WHITTLE_OPERATOR(onnx, Split, 1, "T|A:T*", kTakesChannelsLast) {
  op.attribute_to_input("split", 1);
  // num_outputs is ignored: as in onnxruntime, the number of outputs that the node lists decides.
  op.node().get_int("num_outputs", 0);
  const DType type = op.type(1);
  const bool reals = op.opset() == 1 && (is_real(type) || type == DType::f16);
  REQUIRE(!op.has(1) || reals || type == DType::i32 || type == DType::i64, "input 1 cannot be %s",
          name_of(type));
  const auto convert =
      reals && CC_OPTIONAL(ops_slicing, "Split<real_lengths>") ? lengths_from_reals : nullptr;
  if (reals && convert == nullptr) return op.refuse(Code::not_in_package, "real_lengths");
  return op.bind([=, axis = op.node().get_int("axis", 0)](Call& call) -> Status {
    Tensor lengths = call.in(1);
    if (convert != nullptr) TRY(convert(call, lengths));
    return split(call, axis, lengths);
  });
}

WHITTLE_OPERATOR(onnx, Slice, 1, "T|IIII:T", kTakesChannelsLast) {
  op.attribute_to_input("starts", 1);
  op.attribute_to_input("ends", 2);
  op.attribute_to_input("axes", 3);
  REQUIRE(op.has(1) && op.has(2), "it needs starts and ends");
  return op.bind([](Call& call) { return slice(call); });
}

WHITTLE_OPERATOR(onnx, Gather, 1, "TI:T") {
  return op.bind([axis = op.node().get_int("axis", 0)](Call& call) { return gather(call, axis); });
}

}  // namespace whittle
