// The operator that the fuse_attention pass makes: softmax(query * key * scale + mask) * value, a block of
// queries at a time. Axes before the last two broadcast, and each operand and the output may have its axes
// permuted. Where the pass cannot know ranks, operands that do not fit attention are computed step by step.
#include "kernels/elementwise.hpp"
#include "kernels/simd/normalize.hpp"
#include "kernels/simd/rows.hpp"
#include "ops/framework/operator.hpp"
#include "ops/shared/attention_forms.hpp"
#include "ops/shared/direct_attention.hpp"
#include "ops/shared/growing_cache.hpp"
#include "ops/shared/matrix_product.hpp"

#include CC_DOMAIN(ops_fused_attention)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_fused_attention);
namespace {

constexpr bool kCaches = CC_KEPT(ops_fused_attention, "FusedAttention.cache");

// A batch of matrices.
struct View {
  const float* data = nullptr;
  Shape shape;
  Shape strides;

  Status read(const Tensor& tensor, Ints permutation) {
    data = tensor.data<float>();
    shape = tensor.shape();
    strides = shape.strides();
    if (const int rows = shape.rank() - 2; kCaches && rows >= 0 && tensor.type() == DType::f32) {
      const Lanes lanes = lanes_of(tensor, rows);
      data = reinterpret_cast<const float*>(lanes.data);
      for (int axis = 0; axis < rows; ++axis)
        strides[axis] = shape.count(axis + 1, rows) * (lanes.stride / static_cast<int64_t>(sizeof(float)));
    }
    if (permutation.empty()) return {};
    REQUIRE(permutation.size() == shape.size(), "a permutation does not fit shape %s", shape.text().chars);
    shape = permuted(shape, Shape(permutation));
    strides = permuted(strides, Shape(permutation));
    return {};
  }
  Shape batch() const { return shape.slice(0, max(shape.rank() - 2, 0)); }
  int64_t stride(int from_end) const { return shape.back(from_end) == 1 ? 0 : strides.back(from_end); }
  // Where the matrix at a position of the broadcast batch starts.
  int64_t offset(const Shape& position) const {
    int64_t sum = 0;
    for (int from_end = 0; from_end < position.rank(); ++from_end)
      sum += position.back(from_end) * stride(from_end + 2);
    return sum;
  }
};

// Both operands have at least two axes. `product` may be `left`.
Status product_shape(Shape left, Shape right, Shape& product) {
  REQUIRE(left.back() == right.back(1), "cannot multiply shapes %s and %s", left.text().chars,
          right.text().chars);
  left[left.rank() - 1] = right[right.rank() - 2] = 1;
  return broadcast(left, right, product);
}

struct Attention {
  FloatMultiplier gemm;
  bool (*softmax)(const float* x, float scale, const float* mask, float* y, size_t count);
  BinaryRow multiply;
  Ints permutations[kOperands];
  Ints output_permutation;
  // `scale` scales the scores, and the other two scale the query and key before their product.
  float scale;
  float query_scale = 1;
  float key_scale = 1;
  BinaryRow add = nullptr;
  // The Softmax's axis. With `flattens`, as before opset 13, all axes from `axis` on count as one.
  int64_t axis = -1;
  bool flattens = false;
  bool zero_nan = false;
  // The value of kCondition at which a score is replaced, and what takes its place.
  bool replaced_at = false;
  float replacement = 0;
  // Set if the scores are divided by kFactor.
  BinaryRow divide = nullptr;
  // Set if the keys or the values are a cache.
  const DirectAttention* direct = nullptr;

  Status run(Call& call) const {
    View operands[kOperands];
    for (size_t index = 0; index < kOperands && call.has(index); ++index) {
      const bool is_cache =
          kCaches && direct != nullptr && (index == kKey || index == kValue) && call.peek(index).rank() >= 2;
      TRY(operands[index].read(is_cache ? call.peek(index) : call.in(index), permutations[index]));
    }
    if (!kSteps) return run_blocks(call, operands, scale);
    const int query_rank = operands[kQuery].shape.rank();
    const int key_rank = operands[kKey].shape.rank();
    const int rank = max(max(query_rank, key_rank),
                         max(operands[kMask].shape.rank(), kConditions ? call.in(kCondition).rank() : 0));
    bool usual = min(min(query_rank, key_rank), operands[kValue].shape.rank()) >= 2 &&
                 (axis == -1 || axis == rank - 1);
    float factor = scale;
    if (kFactors && call.has(kFactor)) {
      const Tensor& given = call.in(kFactor);
      usual = usual && given.count() == 1 && given.rank() <= rank;
      if (usual) factor = divide != nullptr ? 1 / *given.data<float>() : *given.data<float>();
      // The reciprocal of a tiny or huge divisor overflows or loses its digits.
      usual = usual && __builtin_isnormal(factor);
    }
    return usual ? run_blocks(call, operands, factor) : run_steps(call, operands);
  }

  void weigh(float* scores, int64_t count, float factor, const float* mask) const {
    if (!softmax(scores, factor, mask, scores, count) && kGuards && zero_nan)
      zero_bytes(scores, count * sizeof(float));
  }

  Status make_dense(const Call& call, const View& view, float factor, Tensor& dense) const {
    TRY(dense.allocate(call.run().memory, DType::f32, view.shape));
    strided_copy(call.workers(), sizeof(float), view.shape, view.data, view.strides, dense.data(),
                 view.shape.strides());
    multiply(dense.data(), 1, &factor, 0, dense.data(), dense.count());
    return {};
  }

  // Replaces `left` by its product with `view` times the factor.
  Status multiply_by(Call& call, Tensor& left, const View& view, float factor) const {
    Tensor right;
    TRY(make_dense(call, view, factor, right));
    ProductLayout layout;
    TRY(layout.plan(left.shape(), right.shape(), false));
    const Tensor before = left;
    TRY(left.allocate(call.run().memory, DType::f32, layout.output));
    return multiply_batch(call, gemm, layout, layout.first(before.data<float>(), left.data<float>()),
                          right.data<float>(), false);
  }

  Status weigh_along_axis(Call& call, Tensor& scores) const {
    if (scores.count() == 0) return {};
    int first = 0;
    TRY(resolve_axis(axis, scores.rank(), first));
    const int64_t length = flattens ? scores.shape().count(first) : scores.dim(first);
    const int64_t inner = scores.shape().count(first) / length;
    float* line = nullptr;
    TRY(call.scratch(length, line));
    for (int64_t index = 0; index < scores.count() / length; ++index) {
      float* start = scores.data<float>() + index / inner * length * inner + index % inner;
      for (int64_t at = 0; at < length; ++at) line[at] = start[at * inner];
      weigh(line, length, 1, nullptr);
      for (int64_t at = 0; at < length; ++at) start[at * inner] = line[at];
    }
    return {};
  }

  // Replaces `scores` by `row(scores, operand)`, if there is such an operand.
  static Status combine(const Call& call, Tensor& scores, BinaryRow row, const Tensor& operand) {
    if (!operand.present()) return {};
    const Tensor before = scores;
    Shape shape;
    TRY(broadcast(before.shape(), operand.shape(), shape));
    TRY(scores.allocate(call.run().memory, DType::f32, shape));
    map_binary(call.workers(), row, before, operand, scores);
    return {};
  }

  void replace(float* scores, int64_t count, const bool* condition, int64_t step) const {
    for (int64_t at = 0; at < count; ++at)
      scores[at] = condition[at * step] == replaced_at ? replacement : scores[at];
  }

  Status replace_broadcasting(const Call& call, Tensor& scores) const {
    const Tensor& condition = call.in(kCondition);
    View widened{scores.data<float>(), {}, {}};
    TRY(broadcast(scores.shape(), condition.shape(), widened.shape));
    const int rank = widened.shape.rank();
    widened.strides = broadcast_strides(scores.shape(), rank);
    const Tensor before = scores;
    TRY(make_dense(call, widened, 1, scores));
    for_each_row(call.workers(), widened.shape,
                 {widened.shape.strides(), broadcast_strides(condition.shape(), rank)}, [&](const Row& row) {
                   replace(scores.data<float>() + row.start[0], row.count,
                           condition.data<bool>() + row.start[1], row.step[1]);
                 });
    return {};
  }

  // The fallback for unusual shapes: does the work of the fused nodes one after another.
  Status run_steps(Call& call, const View* operands) const {
    Tensor result;
    TRY(make_dense(call, operands[kQuery], query_scale, result));
    TRY(multiply_by(call, result, operands[kKey], key_scale));
    multiply(result.data(), 1, &scale, 0, result.data(), result.count());
    if (kFactors) TRY(combine(call, result, divide != nullptr ? divide : multiply, call.in(kFactor)));
    if (kConditions && call.has(kCondition)) TRY(replace_broadcasting(call, result));
    TRY(combine(call, result, add, call.in(kMask)));
    TRY(weigh_along_axis(call, result));
    TRY(multiply_by(call, result, operands[kValue], 1));
    View out;
    out.shape = result.shape();
    TRY(allocate_output(call, out));
    strided_copy(call.workers(), sizeof(float), out.shape, result.data(), out.shape.strides(),
                 call.out().data(), out.strides);
    return {};
  }

  // Allocates the output, and sets `out.strides` so that writing through them applies the output permutation.
  Status allocate_output(Call& call, View& out) const {
    const Shape order(output_permutation);
    REQUIRE(order.rank() == 0 || order.rank() == out.shape.rank(), "a permutation does not fit shape %s",
            out.shape.text().chars);
    TRY(call.allocate(0, order.rank() == 0 ? out.shape : permuted(out.shape, order)));
    const Shape stored = call.out().shape().strides();
    out.strides = stored;
    for (int i = 0; i < order.rank(); ++i) out.strides[static_cast<int>(order[i])] = stored[i];
    return {};
  }

  // The steps that attend() calls. A block's spare memory holds its scaled queries, and later a mask value
  // repeated along a row.
  struct Steps {
    const Attention& attention;
    const View* operands;
    const View& out;
    float* output;
    const Shape& batch;
    const AttentionSizes& sizes;
    float factor;
    // Null if there is no Where. `condition` has only its layout.
    const bool* flags;
    const View& condition;

    int64_t offset(const View& view, int64_t head, int64_t row = 0) const {
      return view.offset(position_of(head, batch)) + row * view.stride(1);
    }
    StoredHeads stored(int64_t head) const {
      const View& key = operands[kKey];
      const View& value = operands[kValue];
      return {{key.data + offset(key, head), key.stride(0)},
              {value.data + offset(value, head), value.stride(1)},
              0,
              sizes.keys};
    }
    void pack(int64_t head, float* keys, float* values) const {
      const View& key = operands[kKey];
      const View& value = operands[kValue];
      attention.gemm.pack(key.data + offset(key, head), sizes.depth, sizes.keys, key.stride(1), key.stride(0),
                          keys);
      if (kScales && attention.key_scale != 1)
        attention.multiply(keys, 1, &attention.key_scale, 0, keys, values - keys);
      attention.gemm.pack(value.data + offset(value, head), sizes.keys, sizes.width, value.stride(1),
                          value.stride(0), values);
    }
    Rows<const float> queries(const QueryBlock<float>& block) const {
      const View& query = operands[kQuery];
      const Rows<const float> given{query.data + offset(query, block.head, block.first), query.stride(1)};
      if (!kScales || attention.query_scale == 1) return given;
      for (int64_t row = 0; row < block.rows; ++row)
        attention.multiply(given.first + row * given.stride, 1, &attention.query_scale, 0,
                           block.spare + row * sizes.depth, sizes.depth);
      return {block.spare, sizes.depth};
    }
    void weigh(const QueryBlock<float>& block, float* scores) const {
      const View& mask = operands[kMask];
      const float* mask_row = mask.data + offset(mask, block.head, block.first);
      for (int64_t row = 0; row < block.rows; ++row, mask_row += mask.stride(1)) {
        const bool repeats = mask_row != nullptr && mask.shape.back() != sizes.keys;
        if (repeats) fill(block.spare, sizes.keys, mask_row, sizeof(float));
        float* line = scores + row * sizes.keys;
        const bool replaces = kConditions && flags != nullptr;
        if (replaces) {
          attention.multiply(line, 1, &factor, 0, line, sizes.keys);
          attention.replace(line, sizes.keys, flags + offset(condition, block.head, block.first + row),
                            condition.stride(0));
        }
        attention.weigh(line, sizes.keys, replaces ? 1 : factor, repeats ? block.spare : mask_row);
      }
    }
    Rows<float> results(const QueryBlock<float>& block) const {
      return {output + offset(out, block.head, block.first), out.strides.back(1)};
    }
  };

  Status run_blocks(Call& call, const View* operands, float factor) const {
    View condition;
    if (kConditions && call.has(kCondition)) TRY(condition.read(call.in(kCondition), {}));
    const Shape& query = operands[kQuery].shape;
    const Shape& key = operands[kKey].shape;
    const Shape& value = operands[kValue].shape;
    // A mask may widen a single query or key, which its stride of 0 then repeats.
    View out;
    Shape& scores = out.shape;
    TRY(product_shape(query, key, scores));
    if (kConditions) TRY(broadcast(scores, condition.shape, scores));
    TRY(broadcast(scores, operands[kMask].shape, scores));
    const int64_t keys = scores.back();
    TRY(product_shape(scores, value, out.shape));
    const Shape batch = out.batch();
    TRY(allocate_output(call, out));
    if (call.out().count() == 0) return {};
    const AttentionSizes sizes{batch.count(), 1,   out.shape.back(1), keys, query.back(), value.back(),
                               query.back(),  keys};
    const auto steps = [&](const Attention& attention) {
      return Steps{attention, operands, out,    call.out().data<float>(),
                   batch,     sizes,    factor, kConditions ? call.in(kCondition).data<bool>() : nullptr,
                   condition};
    };
    if (kCaches && direct != nullptr && sizes.queries <= DirectAttention::kMostQueries &&
        operands[kKey].stride(1) == 1 && operands[kValue].stride(0) == 1) {
      // The keys are not copied, so the queries take their scale too.
      Attention scaled = *this;
      scaled.query_scale *= key_scale;
      return direct->attend(call, sizes, steps(scaled));
    }
    return attend<float>(call, gemm, sizes, steps(*this));
  }
};

// Whether the keys are a present cache that can be read where it lies. Reading it as another operand too
// would move it, and a scale far from 1 has to stay with the keys, or the queries could overflow.
bool attends_to_cache(const Setup& op, float key_scale) {
  const Value* keys = op.input(kKey);
  for (const size_t other : {kMask, kFactor}) {
    if (op.input(other) == keys || op.input(other) == op.input(kValue)) return false;
  }
  return keys->is_output && keys->producer != nullptr && keys->producer->is("Concat") && key_scale <= 1 &&
         key_scale >= 0x1p-10F;
}

}  // namespace

WHITTLE_OPERATOR(internal, FusedAttention, 1, "fff|fbf:f") {
  const Node& node = op.node();
  Attention attention{FloatMultiplier(op.isa()),
                      WHITTLE_SIMD(op.isa(), NormKernels, masked_softmax),
                      WHITTLE_SIMD(op.isa(), RowKernels, multiply),
                      {node.get_ints("query"), node.get_ints("key"), node.get_ints("value"), {}},
                      node.get_ints("output"),
                      node.get_float("scale", 1)};
  if (kScales) {
    attention.query_scale = node.get_float("query_scale", 1);
    attention.key_scale = node.get_float("key_scale", 1);
  }
  if (kSteps) {
    attention.add = WHITTLE_SIMD(op.isa(), RowKernels, add);
    attention.axis = node.get_int("axis", -1);
    attention.flattens = op.flag("flattens");
  }
  if (kGuards) attention.zero_nan = op.flag("zero_nan");
  if (kConditions) {
    attention.replaced_at = op.flag("replaced_at");
    attention.replacement = node.get_float("replacement", 0);
  }
  if (kFactors && op.flag("divides")) attention.divide = WHITTLE_SIMD(op.isa(), RowKernels, divide);
  if (attends_to_cache(op, attention.key_scale) &&
      WHITTLE_FAST(op, ops_fused_attention, "FusedAttention.cache"))
    attention.direct = op.region().make<DirectAttention>(DirectAttention(op.isa(), false));
  return op.bind([attention](Call& call) { return attention.run(call); });
}

}  // namespace whittle
