// Operators that update parts of a tensor, or of a copy if something else can still read it. Updates are
// applied in order, on one thread, so repeated indices give the same result every time.
#include "kernels/convert.hpp"
#include "kernels/elementwise.hpp"
#include "ops/framework/operator.hpp"
#include "ops/shared/indices.hpp"

#include CC_DOMAIN(ops_scattering)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_scattering);
namespace {

enum class Reduction : uint8_t { none, add, mul, max, min };

template <class T>
void reduce_row(Reduction reduction, const void* updates, void* y, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    T& target = static_cast<T*>(y)[i];
    const T update = static_cast<const T*>(updates)[i];
    const auto a = decode(target);
    const auto b = decode(update);
    using Number = Wrapping<std::remove_const_t<decltype(a)>>;
    if (reduction == Reduction::add) {
      target = encode<T>(static_cast<Number>(a) + static_cast<Number>(b), {});
    } else if (reduction == Reduction::mul) {
      target = encode<T>(static_cast<Number>(a) * static_cast<Number>(b), {});
    } else if ((reduction == Reduction::max ? a < b : b < a) || __builtin_isnan(static_cast<double>(b))) {
      target = update;
    }
  }
}

// onnxruntime adds strings by joining them.
Status join_strings(const Run& run, const void* updates, void* y, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    StringRef& target = static_cast<StringRef*>(y)[i];
    const String head = target.get();
    const String tail = static_cast<const StringRef*>(updates)[i].get();
    char* chars = nullptr;
    TRY(run.make_string(head.size + tail.size, target, chars));
    copy_bytes(chars, head.data, head.size);
    copy_bytes(chars + head.size, tail.data, tail.size);
  }
  return {};
}

struct Update {
  Reduction reduction = Reduction::none;
  void (*reduce)(Reduction reduction, const void* updates, void* y, int64_t count) = nullptr;
  // Set in place of `reduce` to add strings.
  Status (*join)(const Run& run, const void* updates, void* y, int64_t count) = nullptr;

  // Positions are in elements.
  void apply(const Tensor& updates, int64_t from, Tensor& y, int64_t to, int64_t count) const {
    const size_t size = size_of(y.type());
    if (reduce != nullptr) {
      reduce(reduction, updates.data() + from * size, y.data() + to * size, count);
    } else {
      copy_bytes(y.data() + to * size, updates.data() + from * size, count * size);
    }
  }

  // Applies updates from input 2 to the output. Joining strings may fail, and once `status` holds an error
  // this does nothing.
  void apply(const Call& call, int64_t from, int64_t to, int64_t count, Status& status) const {
    if (join == nullptr) return apply(call.in(2), from, call.out(), to, count);
    if (status.ok())
      status =
          join(call.run(), call.in(2).data<StringRef>() + from, call.out().data<StringRef>() + to, count);
  }
};

// Only a reduction needs code for the element type.
template <class Operator>
Status read_update(Operator& op, Update& update) {
  // onnxruntime takes an empty string for the default.
  if (same(op.node().get_string("reduction", ""), "")) return {};
  TRY(op.get_choice("reduction", "none|add|mul|max|min", update.reduction));
  if (update.reduction == Reduction::none) return {};
  if (update.reduction == Reduction::add && op.type() == DType::string) {
    return op.dispatch(Types<StringRef>{}, [&]<class T>() {
      update.join = join_strings;
      return Status();
    });
  }
  return op.dispatch(kNumbers + Types<bool, Bits<DType::f16>, Bits<DType::bf16>>{}, [&]<class T>() {
    update.reduce = reduce_row<T>;
    return Status();
  });
}

Status copy_data(const Call& call) {
  const Tensor& x = call.in(0);
  if (call.take_over(0, x.shape())) return {};
  TRY(call.allocate(0, x.shape()));
  copy_bytes(call.out().data(), x.data(), x.bytes());
  return {};
}

Status check_updates(const Tensor& updates, const Shape& expected) {
  REQUIRE(updates.shape() == expected, "the updates must have shape %s, not %s", expected.text().chars,
          updates.shape().text().chars);
  return {};
}

Status bind_scatter_elements(Setup& op, Update update) {
  return op.bind([update, axis = op.node().get_int("axis", 0)](Call& call) -> Status {
    const Tensor& updates = call.in(2);
    TRY(check_updates(updates, call.in(1).shape()));
    TRY(copy_data(call));
    Status status;
    TRY(for_each_element_index(
        call.workers().alone(), call.in(0).shape(), call.in(1), axis,
        [&](int64_t at, int64_t offset) { update.apply(call, at, offset, 1, status); }));
    return status;
  });
}

Status scatter_sequences(Call& call, int64_t given_axis, bool circular) {
  const Tensor& updates = call.in(1);
  const Tensor& starts = call.in(2);
  Shape shape = call.in(0).shape();
  int axis = 0;
  TRY(resolve_axis(given_axis, shape.rank(), axis));
  REQUIRE(axis > 0, "the sequence axis cannot be the batch axis");
  const int64_t room = shape[axis];
  if (updates.rank() == shape.rank()) shape[axis] = min(updates.dim(axis), room);
  TRY(check_updates(updates, shape));
  REQUIRE(!starts.present() || starts.count() == shape[0],
          "it needs one write index for each entry of the batch");
  if (!call.update_in_place(0, 0)) TRY(copy_data(call));
  if (updates.count() == 0) return {};

  const int64_t length = shape[axis];
  const int64_t inner = shape.count(axis + 1);
  for (int64_t outer = 0; outer < shape.count(0, axis); ++outer) {
    int64_t start = starts.present() ? starts.index(outer / shape.count(1, axis)) : 0;
    if (circular) start = from_start(start % room, room);
    REQUIRE(circular || (start >= 0 && start <= room - length), "a write index is out of range");
    const int64_t before_end = min(length, room - start);
    const int64_t from = outer * length * inner;
    const int64_t to = outer * room * inner;
    Update().apply(updates, from, call.out(), to + start * inner, before_end * inner);
    Update().apply(updates, from + before_end * inner, call.out(), to, (length - before_end) * inner);
  }
  return {};
}

}  // namespace

WHITTLE_OPERATOR(onnx, Scatter, 9, "TIT:T") { return bind_scatter_elements(op, {}); }

WHITTLE_OPERATOR(onnx, ScatterElements, 11, "TIT:T") {
  Update update;
  TRY(read_update(op, update));
  return bind_scatter_elements(op, update);
}

WHITTLE_OPERATOR(onnx, ScatterND, 11, "TIT:T") {
  Update update;
  TRY(read_update(op, update));
  return op.bind([update](Call& call) -> Status {
    const Tensor& updates = call.in(2);
    TupleIndices tuples(call.in(0).shape(), call.in(1));
    TRY(tuples.check(0));
    TRY(check_updates(updates, tuples.shape()));
    TRY(copy_data(call));
    Status status;
    const int64_t slice = tuples.slice_count();
    tuples.for_each(call.workers().alone(), [&](int64_t at, int64_t offset) {
      update.apply(call, at * slice, offset, slice, status);
    });
    return status;
  });
}

WHITTLE_OPERATOR(onnx, TensorScatter, 24, "TT|l:T") {
  bool circular = false;
  TRY(op.get_choice("mode", "linear|circular", circular));
  const int64_t axis = op.node().get_int("axis", -2);
  return op.bind([=](Call& call) { return scatter_sequences(call, axis, circular); });
}

}  // namespace whittle
