// Einsum. Operands are contracted from left to right, each pair as a batch of matrix products. An operand is
// a set of strides, one for each label, so diagonals, broadcasts and transposes are all the same strided
// copy.
#include <bit>
#include <cstring>

#include "ops/framework/operator.hpp"
#include "ops/shared/multiplier.hpp"

#include CC_DOMAIN(ops_einsum)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_einsum);
namespace {

// Labels are numbered as follows: first the axes that an ellipsis stands for, aligned at their end, then A-Z,
// then a-z.
constexpr int kLetters = 26;
constexpr int kLabels = kMaxRank + 2 * kLetters;
using Labels = uint64_t;
static_assert(kLabels <= 64);

constexpr Labels bit(int64_t label) { return Labels{1} << label; }

struct Operand {
  Tensor tensor;
  Labels labels = 0;
  int64_t strides[kLabels] = {};
};

// Dense operands: left[count, rows, depth] times right[count, depth, columns].
struct Batch {
  int64_t count;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  const Tensor& left;
  const Tensor& right;
  Tensor& out;
};

template <class T, class Kind>
Status multiply_with(Call& call, Isa isa, const Batch& b) {
  const Kind multiplier(isa);
  const bool split_batch = b.count >= call.workers().count();
  const Workers outer = split_batch ? call.workers() : call.workers().alone();
  const int64_t packed_size = multiplier.packed_size(b.depth, b.columns);
  T* scratch = nullptr;
  TRY(call.scratch(outer.count() * packed_size, scratch));
  const int64_t grain = ceil_div(kElementGrain, b.rows * (b.columns + b.depth) + packed_size);
  outer.run(ceil_div(b.count, grain), [&](int64_t task, int worker) {
    T* packed = scratch + worker * packed_size;
    for (int64_t at = task * grain; at < min(b.count, (task + 1) * grain); ++at) {
      multiplier.pack(b.right.data<T>() + at * b.depth * b.columns, b.depth, b.columns, b.columns, 1, packed);
      multiplier.multiply(split_batch ? call.workers().alone() : call.workers(),
                          {b.rows, b.columns, b.depth, b.left.data<T>() + at * b.rows * b.depth, b.depth,
                           packed, b.out.data<T>() + at * b.rows * b.columns, b.columns});
    }
  });
  return {};
}

template <class T>
Status multiply_batch(Call& call, Isa isa, const Batch& batch) {
  // A single column would leave nearly all of the SIMD tile idle, so plain loops are used.
  if (batch.columns == 1) return multiply_with<T, PlainMultiplier<T>>(call, isa, batch);
  return multiply_with<T, Multiplier<T>>(call, isa, batch);
}

// Reads the labels of one term, up to a comma, an arrow or the end. An ellipsis stands for `dots` axes or, if
// `dots` is negative, for as many as bring the term to `rank`.
Status read_term(const char*& at, int rank, int dots, Shape& labels) {
  int ellipsis = -1;
  for (; *at != '\0' && *at != ',' && *at != '-'; ++at) {
    if (*at >= 'A' && *at <= 'Z') {
      labels.push(kMaxRank + *at - 'A');
    } else if (*at >= 'a' && *at <= 'z') {
      labels.push(kMaxRank + kLetters + *at - 'a');
    } else if (ellipsis < 0 && std::strncmp(at, "...", 3) == 0) {
      ellipsis = labels.rank();
      at += 2;
    } else {
      REQUIRE(*at == ' ', "the equation has a stray '%c'", *at);
    }
  }
  if (dots < 0) dots = rank - labels.rank();
  for (int axis = 1; axis <= dots && ellipsis >= 0; ++axis) labels.insert(ellipsis, kMaxRank - axis);
  REQUIRE(labels.rank() <= kMaxRank, "a term of the equation has too many axes");
  return {};
}

class Contraction {
 public:
  using Multiply = Status (*)(Call& call, Isa isa, const Batch& batch);

  Contraction(Call& call, Isa isa, Multiply multiply, const Tensor& one)
      : call_(call), isa_(isa), multiply_(multiply) {
    one_.tensor = one;
    for (int64_t& size : sizes_) size = 1;
  }

  Status run(const char* equation) {
    // later[i] holds the labels of the operands from i on, and those of the output.
    const size_t count = call_.input_count();
    Labels* later = nullptr;
    TRY(call_.scratch(static_cast<int64_t>(count) + 1, later));
    const char* at = equation;
    for (size_t index = 0; index < count; ++index) {
      Operand operand;
      TRY(read_operand(at, index, operand));
      later[index] = operand.labels;
    }
    Shape output;
    TRY(read_output(at, output, later[count]));
    for (size_t index = count; index-- > 0;) later[index] |= later[index + 1];

    Operand result;
    at = equation;
    TRY(read_operand(at, 0, result));
    for (size_t index = 1; index < count; ++index) {
      Operand next;
      TRY(read_operand(at, index, next));
      TRY(reduce(result, later[index]));
      TRY(reduce(next, later[index + 1] | result.labels));
      TRY(contract(result, next, later[index + 1]));
    }
    TRY(reduce(result, later[count]));
    TRY(call_.allocate(0, dims_of(output)));
    copy(result, output, call_.out());
    return {};
  }

 private:
  Status read_operand(const char*& at, size_t index, Operand& operand) {
    REQUIRE(index == 0 || *at++ == ',', "the equation has too few terms");
    operand.tensor = call_.in(index);
    const Shape& dims = operand.tensor.shape();
    Shape labels;
    TRY(read_term(at, dims.rank(), -1, labels));
    REQUIRE(labels.rank() == dims.rank(), "term %zu does not fit shape %s", index, dims.text().chars);
    const Shape strides = dims.strides();
    for (int axis = 0; axis < dims.rank(); ++axis) {
      const int64_t label = labels[axis];
      repeated_ |= seen_ & bit(label);
      seen_ |= bit(label);
      if (dims[axis] == 1) continue;
      REQUIRE(sizes_[label] == 1 || sizes_[label] == dims[axis], "axis %d of input %zu has the wrong size",
              axis, index);
      sizes_[label] = dims[axis];
      operand.labels |= bit(label);
      operand.strides[label] += strides[axis];
    }
    return {};
  }

  Status read_output(const char* at, Shape& order, Labels& labels) const {
    const Labels dots = seen_ & (bit(kMaxRank) - 1);
    if (*at == '\0') {
      labels = dots | (seen_ & ~repeated_);
      order = listed({labels});
      return {};
    }
    REQUIRE(at[0] == '-' && at[1] == '>', "the equation has too many terms");
    at += 2;
    TRY(read_term(at, 0, dots != 0 ? kMaxRank - std::countr_zero(dots) : 0, order));
    REQUIRE(*at == '\0', "the equation has more than one output");
    labels = 0;
    for (const int64_t label : order) {
      REQUIRE((seen_ & ~labels & bit(label)) != 0, "a label of the output is repeated or in no input");
      labels |= bit(label);
    }
    return {};
  }

  static Shape listed(Span<const Labels> sets) {
    Shape order;
    for (Labels set : sets) {
      for (; set != 0; set &= set - 1) order.push(std::countr_zero(set));
    }
    return order;
  }
  Shape dims_of(Shape order) const {
    for (int axis = 0; axis < order.rank(); ++axis) order[axis] = sizes_[order[axis]];
    return order;
  }
  int64_t count_of(Labels labels) const { return dims_of(listed({labels})).count(); }

  void copy(const Operand& from, Shape order, Tensor& to) const {
    for (int axis = 0; axis < order.rank(); ++axis) order[axis] = from.strides[order[axis]];
    strided_copy(call_.workers(), size_of(to.type()), to.shape(), from.tensor.data(), order, to.data(),
                 to.shape().strides());
  }
  Status allocate(const Shape& order, Tensor& tensor) const {
    return tensor.allocate(call_.run().memory, one_.tensor.type(), dims_of(order));
  }
  // Sets `dense` to the operand with its axes in this order, copying only if it is not laid out so already.
  Status arrange(const Operand& operand, const Shape& order, Tensor& dense) const {
    const Shape dims = dims_of(order);
    TRY(dims.check());
    const Shape strides = dims.strides();
    bool in_order = true;
    for (int axis = 0; axis < order.rank(); ++axis) in_order &= operand.strides[order[axis]] == strides[axis];
    dense = operand.tensor;
    if (in_order) return {};
    TRY(allocate(order, dense));
    copy(operand, order, dense);
    return {};
  }

  // Replaces `a` with its product with `b`, summed over the labels that are not kept.
  Status contract(Operand& a, const Operand& b, Labels kept) const {
    const Labels summed = (a.labels | b.labels) & ~kept;
    const Labels shared = a.labels & b.labels & kept;
    const Labels rows = a.labels & ~b.labels & kept;
    const Labels columns = b.labels & ~a.labels & kept;
    const Shape order = listed({shared, rows, columns});
    Tensor left;
    Tensor right;
    TRY(arrange(a, listed({shared, rows, summed}), left));
    TRY(arrange(b, listed({shared, summed, columns}), right));
    a = {};
    TRY(allocate(order, a.tensor));
    a.labels = shared | rows | columns;
    const Shape strides = a.tensor.shape().strides();
    for (int axis = 0; axis < order.rank(); ++axis) a.strides[order[axis]] = strides[axis];
    if (a.tensor.count() == 0) return {};
    return multiply_(
        call_, isa_,
        {count_of(shared), count_of(rows), count_of(columns), count_of(summed), left, right, a.tensor});
  }
  Status reduce(Operand& operand, Labels kept) const {
    return (operand.labels & ~kept) != 0 ? contract(operand, one_, kept) : Status();
  }

  Call& call_;
  Isa isa_;
  Multiply multiply_;
  Operand one_;
  int64_t sizes_[kLabels];
  Labels seen_ = 0;
  Labels repeated_ = 0;
};

Status bind_einsum(Setup& op, Contraction::Multiply multiply, const void* one) {
  const char* equation = op.node().get_string("equation", nullptr);
  REQUIRE(equation != nullptr, "attribute 'equation' is missing");
  return op.bind([=, isa = op.isa()](Call& call) {
    return Contraction(call, isa, multiply, Tensor(call.in(0).type(), {}, one)).run(equation);
  });
}

template <class T>
constexpr T kOne = 1;

}  // namespace

WHITTLE_OPERATOR(onnx, Einsum, 12, "~T*:T", kCostly) {
  return op.dispatch(kNumbers, [&]<class T>() {
    // Wrapping sums and products have the same bits whether signed or not, so both share the unsigned code.
    using Number = typename std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>,
                                               std::type_identity<T>>::type;
    return bind_einsum(op, multiply_batch<Number>, &kOne<Number>);
  });
}

}  // namespace whittle
