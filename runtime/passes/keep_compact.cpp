// A MatMul whose weights are a constant of 16-bit floats, or DequantizeLinear of a constant, reads them as
// they are, and so does a Gather from a quantized table. This has to run before constants are folded, which
// would turn the weights into f32.
#include <cc/gates.h>

#include "ops/shared/compact_product.hpp"
#include "passes/rewriter.hpp"

#include CC_DOMAIN(ops_compact_weights)

namespace whittle {
namespace {

// The constants behind a matrix.
struct Weights {
  Value* codes = nullptr;
  Value* scales = nullptr;
  Value* zeros = nullptr;
  // Whether the depth is the second axis of `codes`.
  bool transposed = false;
  int64_t block = 1;
};

// Follows Transposes of a matrix back to their input. A chain longer than exporters write is left to be
// folded.
Value* without_transposes(Value* value, bool& transposed) {
  for (int depth = 0; depth < 2; ++depth) {
    const Node* node = value->producer;
    if (node == nullptr || !node->is("Transpose") || node->refused) break;
    const Ints axes = node->get_ints("perm");
    if ((!axes.empty() && (axes.size() != 2 || axes[0] != 1 || axes[1] != 0)) || !fully_read(*node)) break;
    transposed = !transposed;
    value = node->input(0);
  }
  return value;
}

bool is_constant_matrix(const Value* value) {
  return value->constant != nullptr && value->constant->rank() == 2 && value->constant->count() > 0 &&
         value->constant->count() <= INT32_MAX;
}

// The kernels need one scale for each column in every block of the depth.
bool match_dequantizer(const Node& node, Weights& weights) {
  weights.codes = node.input(0);
  weights.scales = without_widening(node.input(1));
  weights.zeros = node.input(2);
  const DType type = weights.codes->type.element;
  if (!is_constant_matrix(weights.codes) || weights.scales->constant == nullptr ||
      (type != DType::u8 && type != DType::i8 && type != DType::u4 && type != DType::i4)) {
    return false;
  }
  const Shape& scales = weights.scales->constant->shape();
  if (weights.zeros != nullptr &&
      (weights.zeros->constant == nullptr || weights.zeros->constant->count() != scales.count()))
    return false;
  Shape expected = weights.codes->constant->shape();
  const int depth_axis = weights.transposed ? 1 : 0;
  weights.block = expected[depth_axis];
  if (scales.count() == 1) return true;
  const int64_t axis = node.get_int("axis", 1);
  const int64_t block = node.get_int("block_size", 0);
  const auto is_axis = [&](int wanted) { return axis == wanted || axis == wanted - 2; };
  if (block == 0) return is_axis(1 - depth_axis) && scales == Shape{expected[1 - depth_axis]};
  // A block that ends within a word would be padded, and could take more room than f32.
  if (block < 0 || !is_axis(depth_axis) || (block % 8 != 0 && block < weights.block)) return false;
  weights.block = min(block, weights.block);
  expected[depth_axis] = ceil_div(expected[depth_axis], weights.block);
  return scales == expected;
}

bool match_weights(Value* value, Weights& weights) {
  const Node* node = without_transposes(value, weights.transposed)->producer;
  if (node == nullptr || node->refused || !fully_read(*node)) return false;
  if (node->is("DequantizeLinear")) return match_dequantizer(*node, weights);
  if (!node->is("Cast")) return false;
  weights.codes = without_transposes(node->input(0), weights.transposed);
  return is_constant_matrix(weights.codes) && is_half(weights.codes->type.element);
}

// A package may hold the kernels of some encodings only.
bool has_kernel(DType type) {
  if (type == DType::f16) return CC_KEPT(ops_compact_weights, "CompactMatMul<f16>");
  if (type == DType::bf16) return CC_KEPT(ops_compact_weights, "CompactMatMul<bf16>");
  if (bits_in_file(type) == 8) return CC_KEPT(ops_compact_weights, "CompactMatMul<8>");
  return CC_KEPT(ops_compact_weights, "CompactMatMul<4>");
}

Node& make_compact(Rewriter& rewriter, const char* op, Value* left, const Weights& weights,
                   const Node& node) {
  Node& compact =
      rewriter
          .make(op,
                {left, weights.codes, node.input(Fusion::kBiasInput), nullptr, weights.scales, weights.zeros},
                node)
          .set_ints(rewriter.region, "transposed", {weights.transposed ? 1 : 0})
          .set_ints(rewriter.region, "block", {weights.block});
  compact.domain = Domain::internal;
  return compact;
}

bool compact_product(Rewriter& rewriter, Node& node) {
  Weights weights{.transposed = node.fusion.transposed_right};
  if (!match_weights(node.input(1), weights) || !has_kernel(weights.codes->type.element) ||
      !Rewriter::can_emit("CompactMatMul", Domain::internal)) {
    return false;
  }
  Node& product = make_compact(rewriter, "CompactMatMul", node.input(0), weights, node);
  product.fusion.new_left_axis = node.fusion.new_left_axis;
  product.fusion.compact_columns =
      static_cast<int32_t>(weights.codes->constant->dim(weights.transposed ? 0 : 1));
  return Rewriter::replace(node, rewriter.add(product));
}

bool compact_gather(Rewriter& rewriter, Node& node) {
  Weights weights{.transposed = true};
  if (node.get_int("axis", 0) != 0 || !fully_read(node) || !match_weights(node.input(0), weights) ||
      weights.scales == nullptr) {
    return false;
  }
  // Bytes with one scale need no packing, and are left to gather_quantized, unless a product may share them.
  if (bits_in_file(weights.codes->type.element) == 8 && weights.scales->constant->count() == 1 &&
      node.input(0)->uses == 1) {
    return false;
  }
  return Rewriter::can_emit("CompactGather", Domain::internal) &&
         Rewriter::replace(
             node, rewriter.add(make_compact(rewriter, "CompactGather", node.input(1), weights, node)));
}

}  // namespace

bool keep_compact(Rewriter& rewriter, Node& node) {
  if (is_open(node, "Gather")) return compact_gather(rewriter, node);
  return is_plain(node, "MatMul") && compact_product(rewriter, node);
}

}  // namespace whittle
