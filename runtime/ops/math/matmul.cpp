// MatMul and Gemm. In f32 both run on the packed product, with a constant right operand packed at load.
#include <cinttypes>

#include "graph/features.hpp"
#include "kernels/elementwise.hpp"
#include "kernels/gemm.hpp"
#include "ops/framework/operator.hpp"
#include "ops/shared/fused_tail.hpp"
#include "ops/shared/matrix_product.hpp"

#include CC_DOMAIN(ops_matmul)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_matmul);
namespace {

constexpr auto kProductTypes = kFloats + kWideIntegers;

class FloatProduct {
 public:
  FloatProduct(const Setup& op, bool transposed) : gemm_(op.isa()), tail_(op), transposed_(transposed) {}

  Status pack_constant(const Setup& op) {
    TRY(op.input(1)->fetch());
    const Tensor* right = op.constant(1);
    if (right == nullptr || right->rank() != 2) return op.pack_in_each_run();
    packed_shape_ = right->shape();
    const int64_t depth = right->dim(transposed_ ? 1 : 0);
    const int64_t columns = right->dim(transposed_ ? 0 : 1);
    return op.pack_once(
        1, transposed_ ? kTransposedMatrix : kMatrix, gemm_.packed_size(depth, columns),
        [&](float* packed) {
          gemm_.pack(right->data<float>(), depth, columns, transposed_ ? 1 : columns, transposed_ ? depth : 1,
                     packed);
          return Status();
        },
        packed_);
  }

  Status run(Call& call) const {
    const Tensor& left = call.in(0);
    Shape shape = call.node().fusion.left_shape(left);
    if (kVariableWeights && packed_ == nullptr) return run_unpacked(call, shape);
    const int64_t depth = packed_shape_[transposed_ ? 1 : 0];
    const int64_t columns = packed_shape_[transposed_ ? 0 : 1];
    REQUIRE(shape.rank() > 0 && shape.back() == depth, "cannot multiply shapes %s and %s", shape.text().chars,
            packed_shape_.text().chars);
    shape[shape.rank() - 1] = columns;
    TRY(call.allocate(0, shape));
    gemm_.multiply(call.workers(), {shape.count(0, shape.rank() - 1), columns, depth, left.data<float>(),
                                    depth, packed_, call.out().data<float>(), columns, epilogue(call)});
    return tail_.finish(call);
  }

  // Gathers rows of the table. The table is packed transposed, so each row is a column of the packed operand.
  Status gather(Call& call) const {
    const Tensor& indices = call.in(0);
    const int64_t count = packed_shape_[0];
    const int64_t depth = packed_shape_[1];
    const int64_t width = gemm_.panel_width();
    Shape shape = indices.shape();
    shape.push(depth);
    TRY(call.allocate(0, shape));
    float* out = call.out().data<float>();
    for (int64_t at = 0; at < indices.count(); ++at) {
      int64_t row = indices.index(at);
      REQUIRE(row >= -count && row < count, "index %" PRId64 " is out of range for %" PRId64 " rows", row,
              count);
      row += row < 0 ? count : 0;
      const float* column = packed_ + row / width * width * depth + row % width;
      for (int64_t k = 0; k < depth; ++k) *out++ = column[k * width];
    }
    return {};
  }

 private:
  Epilogue epilogue(const Call& call) const {
    Epilogue whole = tail_.epilogue(call, call.out().shape());
    whole.bias = call.in(Fusion::kBiasInput).data<float>();
    return whole;
  }

  Status run_unpacked(Call& call, const Shape& left) const {
    const Tensor& right = call.in(1);
    ProductLayout layout;
    TRY(layout.plan(left, right.shape(), transposed_));
    TRY(call.allocate(0, layout.output));
    Product whole = layout.first(call.in(0).data<float>(), call.out().data<float>());
    whole.epilogue = epilogue(call);
    TRY(multiply_batch(call, gemm_, layout, whole, right.data<float>(), transposed_));
    return tail_.finish(call);
  }

  Gemm gemm_;
  FusedTail tail_;
  bool transposed_;
  const float* packed_ = nullptr;
  Shape packed_shape_;
};

template <class T>
Status multiply_plainly(Call& call, bool transposed) {
  ProductLayout layout;
  TRY(layout.plan(call.node().fusion.left_shape(call.in(0)), call.in(1).shape(), transposed));
  TRY(call.allocate(0, layout.output));
  if (call.out().count() == 0) return {};
  const int64_t depth = layout.depth;
  const int64_t columns = layout.columns;
  call.workers().run(layout.batch.count() * layout.rows, [&](int64_t row, int) {
    const Shape position = position_of(row / layout.rows, layout.batch);
    const T* left = call.in(0).data<T>() +
                    (offset_of(position, layout.left_strides) * layout.rows + row % layout.rows) * depth;
    const T* right = call.in(1).data<T>() + offset_of(position, layout.right_strides) * depth * columns;
    T* out = call.out().data<T>() + row * columns;
    zero_bytes(out, columns * sizeof(T));
    for (int64_t k = 0; k < depth; ++k) {
      const auto factor = static_cast<Wrapping<T>>(left[k]);
      for (int64_t n = 0; n < columns; ++n) {
        out[n] = static_cast<T>(out[n] + factor * right[transposed ? n * depth + k : k * columns + n]);
      }
    }
  });
  return {};
}

template <class T>
Status bind_product(Setup& op, bool transposed) {
  if constexpr (std::is_same_v<T, float>) {
    FloatProduct product(op, transposed);
    TRY(product.pack_constant(op));
    return op.bind([product](Call& call) { return product.run(call); });
  } else {
    return op.bind([transposed](Call& call) { return multiply_plainly<T>(call, transposed); });
  }
}

Value* scaled(Setup& op, Value* value, float factor) {
  if (factor == 1 || !WHITTLE_FEATURE(op.model(), "scaled_gemm", op.node().label())) return value;
  const DType type = value->type.element;
  // An integer times a fraction is truncated after the product, not before.
  const DType exact = type == DType::f32 || factor == __builtin_truncf(factor) ? type : DType::f64;
  return op.cast(op.emit("Mul", {op.cast(value, exact), op.make_scalar(exact, factor)}), type);
}

// Whether the bias is an f32 constant with one element for each column, so that the product can start its
// sums from it.
bool is_column_bias(const Tensor* bias, const Shape* right, bool transposed) {
  return bias != nullptr && right != nullptr && right->rank() == 2 && bias->type() == DType::f32 &&
         bias->rank() <= 2 && bias->count() == bias->shape().back() &&
         bias->count() == right->back(transposed ? 1 : 0);
}

}  // namespace

WHITTLE_OPERATOR(onnx, MatMul, 1, "~TT:T", kCostly) {
  return op.dispatch(kProductTypes,
                     [&]<class T>() { return bind_product<T>(op, op.node().fusion.transposed_right); });
}

// Gather(table, indices) along the first axis, for a table that a product also packs. Its inputs are the
// indices, then the table.
WHITTLE_OPERATOR(internal, PackedGather, 1, "If:f") {
  FloatProduct product(op, true);
  TRY(product.pack_constant(op));
  return op.bind([product](Call& call) { return product.gather(call); });
}

WHITTLE_COMPOSITE(onnx, Gemm, 1, "~TT|T:T", "Add MatMul Mul Transpose") {
  const bool transposed = op.flag("transB");
  const float alpha = op.node().get_float("alpha", 1);
  const float beta = op.node().get_float("beta", 1);
  // Before opset 7 this attribute said whether C may broadcast. It is ignored, since C always may.
  if (op.opset() < 7) static_cast<void>(op.flag("broadcast"));

  Value* left = op.flag("transA") ? op.emit("Transpose", {op.input(0)}) : op.input(0);
  Value* product = op.emit("MatMul", {left, op.input(1)});
  Node* node = product->producer;
  node->fusion.transposed_right = transposed;
  node->fusion.new_left_axis = op.flag("transA") ? 1 : 0;
  if (alpha == 1 && beta == 1 && is_column_bias(op.constant(2), op.node().constant_shape(1), transposed)) {
    node->set_input(op.region(), Fusion::kBiasInput, op.input(2));
    return op.result(0, product);
  }
  product = scaled(op, product, alpha);
  return op.result(
      0, op.has(2) && beta != 0 ? op.emit("Add", {product, scaled(op, op.input(2), beta)}) : product);
}

}  // namespace whittle
