// What the fuse_attention pass makes: softmax(query * key * scale + mask) * value, a block of queries at a
// time. Axes before the last two broadcast, and each operand and the output may be read through a
// permutation. The pass cannot know shapes, so those that fit no attention are computed step by step.
#include "kernels/elementwise.hpp"
#include "kernels/simd/simd.hpp"
#include "ops/framework/operator.hpp"
#include "ops/shared/matrix_product.hpp"

#include CC_DOMAIN(ops_fused_attention)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_fused_attention);
namespace {

// The scores of a block stay in the second-level cache.
constexpr int64_t kMostScores = 65536;

// A batch of matrices.
struct View {
  const float* data = nullptr;
  Shape shape;
  Shape strides;

  Status read(const Tensor& tensor, Ints permutation) {
    data = tensor.data<float>();
    shape = tensor.shape();
    strides = shape.strides();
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

enum Operand : uint8_t { kQuery, kKey, kValue, kMask, kOperands };

struct Attention {
  Gemm gemm;
  bool (*softmax)(const float* x, float scale, const float* mask, float* y, size_t count);
  BinaryRow add;
  BinaryRow multiply;
  Ints permutations[kOperands];
  Ints output_permutation;
  // Of the query and key before their product, and of the scores.
  float query_scale;
  float key_scale;
  float scale;
  // Softmax's. If it flattens, as before opset 13, all axes from that one on count as one.
  int64_t axis;
  bool flattens;
  bool zero_nan;

  Status run(Call& call) const {
    View operands[kOperands];
    for (size_t index = 0; index < kOperands && call.has(index); ++index)
      TRY(operands[index].read(call.in(index), permutations[index]));
    const Shape& query = operands[kQuery].shape;
    const Shape& key = operands[kKey].shape;
    const Shape& value = operands[kValue].shape;
    const Shape& mask = operands[kMask].shape;
    const bool usual = min(min(query.rank(), key.rank()), value.rank()) >= 2 && key.back(1) == query.back() &&
                       value.back(1) == key.back() && (mask.back() == 1 || mask.back() == key.back()) &&
                       (mask.back(1) == 1 || mask.back(1) == query.back(1)) &&
                       (axis == -1 || axis == max(max(query.rank(), key.rank()), mask.rank()) - 1);
    return usual ? run_blocks(call, operands) : run_steps(call, operands);
  }

  void weigh(float* scores, int64_t count, float factor, const float* mask) const {
    if (!softmax(scores, factor, mask, scores, count) && zero_nan) zero_bytes(scores, count * sizeof(float));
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
    int first = 0;
    TRY(resolve_axis(axis, scores.rank(), first));
    if (scores.count() == 0) return {};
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

  // The nodes that were fused, one after another.
  Status run_steps(Call& call, const View* operands) const {
    Tensor result;
    TRY(make_dense(call, operands[kQuery], query_scale, result));
    TRY(multiply_by(call, result, operands[kKey], key_scale));
    multiply(result.data(), 1, &scale, 0, result.data(), result.count());
    View out;
    if (call.has(kMask)) {
      const Tensor scores = result;
      TRY(broadcast(scores.shape(), operands[kMask].shape, out.shape));
      TRY(result.allocate(call.run().memory, DType::f32, out.shape));
      map_binary(call.workers(), add, scores, call.in(kMask), result);
    }
    TRY(weigh_along_axis(call, result));
    TRY(multiply_by(call, result, operands[kValue], 1));
    out.shape = result.shape();
    TRY(allocate_output(call, out));
    strided_copy(call.workers(), sizeof(float), out.shape, result.data(), out.shape.strides(),
                 call.out().data(), out.strides);
    return {};
  }

  // The output as a view in the order that it is computed.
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

  Status run_blocks(Call& call, const View* operands) const {
    Shape batch;
    for (const View& operand : Span(operands, kOperands)) TRY(broadcast(batch, operand.batch(), batch));
    const View& query = operands[kQuery];
    const View& key = operands[kKey];
    const View& value = operands[kValue];
    const View& mask = operands[kMask];
    const int64_t queries = query.shape.back(1);
    const int64_t depth = query.shape.back();
    const int64_t keys = key.shape.back();
    const int64_t width = value.shape.back();
    View out;
    out.shape = batch;
    out.shape.append({queries, width});
    TRY(allocate_output(call, out));
    if (call.out().count() == 0) return {};

    const int64_t key_size = gemm.packed_size(depth, keys);
    const int64_t packed_size = key_size + gemm.packed_size(keys, width);
    const int64_t blocks = ceil_div(queries, max(kMostScores / max(keys, 1), 24));
    const int64_t block = round_up(ceil_div(queries, blocks), 6);
    // The scores, one more row for a mask that repeats along it, and the scaled queries.
    const int64_t scores_size = round_up((block + 1) * keys + block * depth, 16);
    TRY((Shape{batch.count(), packed_size}).check());
    float* packed = nullptr;
    float* all_scores = nullptr;
    // With one block, the task that packs a head also uses it, while it is in that thread's cache.
    TRY(call.scratch((blocks > 1 ? batch.count() : call.workers().count()) * packed_size, packed));
    TRY(call.scratch(call.workers().count() * scores_size, all_scores));
    const auto pack = [&](const Shape& position, float* to) {
      gemm.pack(key.data + key.offset(position), depth, keys, key.stride(1), key.stride(0), to);
      if (key_scale != 1) multiply(to, 1, &key_scale, 0, to, key_size);
      gemm.pack(value.data + value.offset(position), keys, width, value.stride(1), value.stride(0),
                to + key_size);
    };
    if (blocks > 1)
      call.workers().run(batch.count(), [&](int64_t head, int) {
        pack(position_of(head, batch), packed + head * packed_size);
      });

    call.workers().run(batch.count() * blocks, [&](int64_t task, int worker) {
      const Shape position = position_of(task / blocks, batch);
      const int64_t first = task % blocks * block;
      const int64_t rows = min(block, queries - first);
      if (rows <= 0) return;
      float* head = packed + (blocks > 1 ? task / blocks : worker) * packed_size;
      if (blocks == 1) pack(position, head);
      float* scores = all_scores + worker * scores_size;
      Product product{.rows = rows,
                      .columns = keys,
                      .depth = depth,
                      .left = query.data + query.offset(position) + first * query.stride(1),
                      .left_stride = query.stride(1),
                      .packed_right = head,
                      .out = scores,
                      .out_stride = keys};
      if (query_scale != 1) {
        float* scaled = scores + (block + 1) * keys;
        for (int64_t row = 0; row < rows; ++row)
          multiply(product.left + row * product.left_stride, 1, &query_scale, 0, scaled + row * depth, depth);
        product.left = scaled;
        product.left_stride = depth;
      }
      gemm.multiply(Workers(), product);
      const float* mask_row = mask.data + mask.offset(position) + first * mask.stride(1);
      for (int64_t row = 0; row < rows; ++row, mask_row += mask.stride(1)) {
        const float* added = mask_row;
        if (mask_row != nullptr && mask.shape.back() != keys) {
          fill(scores + block * keys, keys, mask_row, sizeof(float));
          added = scores + block * keys;
        }
        weigh(scores + row * keys, keys, scale, added);
      }
      gemm.multiply(Workers(),
                    {.rows = rows,
                     .columns = width,
                     .depth = keys,
                     .left = scores,
                     .left_stride = keys,
                     .packed_right = head + key_size,
                     .out = call.out().data<float>() + out.offset(position) + first * out.stride(1),
                     .out_stride = out.strides.back(1)});
    });
    return {};
  }
};

}  // namespace

WHITTLE_OPERATOR_IN(internal, FusedAttention, 1, "fff|f:f") {
  const Node& node = op.node();
  const Attention attention{Gemm(op.isa()),
                            WHITTLE_SIMD(op.isa(), masked_softmax),
                            WHITTLE_SIMD(op.isa(), add),
                            WHITTLE_SIMD(op.isa(), multiply),
                            {node.get_ints("query"), node.get_ints("key"), node.get_ints("value"), {}},
                            node.get_ints("output"),
                            node.get_float("query_scale", 1),
                            node.get_float("key_scale", 1),
                            node.get_float("scale", 1),
                            node.get_int("axis", -1),
                            op.flag("flattens"),
                            op.flag("zero_nan")};
  return op.bind([attention](Call& call) { return attention.run(call); });
}

}  // namespace whittle
