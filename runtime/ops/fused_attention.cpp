// What the fuse_attention pass makes: softmax(query * key * scale + mask) * value, a block of queries at a
// time. Axes before the last two broadcast, and each operand and the output may be read through a
// permutation.
#include "kernels/gemm.hpp"
#include "kernels/simd/simd.hpp"
#include "kernels/strided.hpp"
#include "ops/framework/operator.hpp"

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

struct Attention {
  Gemm gemm;
  bool (*softmax)(const float* x, float scale, const float* mask, float* y, size_t count);
  // Of the query, key, value and mask.
  Ints permutations[4];
  Ints output_permutation;
  float scale;
  int64_t axis;
  bool zero_nan;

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

  Status run(Call& call) const {
    View operands[4];
    Shape batch;
    for (size_t index = 0; index < 4 && call.has(index); ++index) {
      TRY(operands[index].read(call.in(index), permutations[index]));
      TRY(broadcast(batch, operands[index].batch(), batch));
    }
    const View& query = operands[0];
    const View& key = operands[1];
    const View& value = operands[2];
    const View& mask = operands[3];
    const int64_t queries = query.shape.back(1);
    const int64_t depth = query.shape.back();
    const int64_t keys = key.shape.back();
    const int64_t width = value.shape.back();
    REQUIRE(min(min(query.shape.rank(), key.shape.rank()), value.shape.rank()) >= 2 &&
                key.shape.back(1) == depth && value.shape.back(1) == keys &&
                (axis < 0 || axis == batch.rank() + 1),
            "shapes %s, %s and %s do not fit", query.shape.text().chars, key.shape.text().chars,
            value.shape.text().chars);
    TRY(check_broadcasts_to({mask.shape.back(1), mask.shape.back()}, {queries, keys}));
    View out;
    out.shape = batch;
    out.shape.append({queries, width});
    TRY(allocate_output(call, out));
    if (call.out().count() == 0) return {};

    const int64_t key_size = gemm.packed_size(depth, keys);
    const int64_t packed_size = key_size + gemm.packed_size(keys, width);
    const int64_t blocks = ceil_div(queries, max(kMostScores / max(keys, 1), 24));
    const int64_t block = round_up(ceil_div(queries, blocks), 6);
    // One more row for a mask that repeats along it.
    const int64_t scores_size = round_up((block + 1) * keys, 16);
    TRY((Shape{batch.count(), packed_size}).check());
    float* packed = nullptr;
    float* all_scores = nullptr;
    // With one block, the task that packs a head also uses it, while it is in that thread's cache.
    TRY(call.scratch((blocks > 1 ? batch.count() : call.workers().count()) * packed_size, packed));
    TRY(call.scratch(call.workers().count() * scores_size, all_scores));
    const auto pack = [&](const Shape& position, float* to) {
      gemm.pack(key.data + key.offset(position), depth, keys, key.stride(1), key.stride(0), to);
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
      gemm.multiply(Workers(), {.rows = rows,
                                .columns = keys,
                                .depth = depth,
                                .left = query.data + query.offset(position) + first * query.stride(1),
                                .left_stride = query.stride(1),
                                .packed_right = head,
                                .out = scores,
                                .out_stride = keys});
      const float* mask_row = mask.data + mask.offset(position) + first * mask.stride(1);
      for (int64_t row = 0; row < rows; ++row, mask_row += mask.stride(1)) {
        const float* added = mask_row;
        if (mask_row != nullptr && mask.shape.back() != keys) {
          fill(scores + block * keys, keys, mask_row, sizeof(float));
          added = scores + block * keys;
        }
        float* weights = scores + row * keys;
        if (!softmax(weights, scale, added, weights, keys) && zero_nan)
          zero_bytes(weights, keys * sizeof(float));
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
                            {node.get_ints("query"), node.get_ints("key"), node.get_ints("value"), {}},
                            node.get_ints("output"),
                            node.get_float("scale", 1),
                            node.get_int("axis", -1),
                            op.flag("zero_nan")};
  return op.bind([attention](Call& call) { return attention.run(call); });
}

}  // namespace whittle
