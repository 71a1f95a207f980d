#include "ops/shared/compact_product.hpp"

#include "ops/shared/fused_tail.hpp"
#include "ops/shared/matrix_product.hpp"

namespace whittle {
namespace {

constexpr size_t kWeightInputs[] = {kCodes, kScales, kZeros, kGroups};

// All that a packed matrix depends on, beyond its codes. The operator and its attributes decide the strides.
struct Recipe {
  DescribeMatrix describe;
  const Value* constants[3];
  int64_t numbers[6];

  bool operator==(const Recipe&) const = default;
};

// What a constant's list of packings points to.
struct SharedMatrix {
  Recipe recipe;
  CompactMatrix matrix;
};

Value* original(Value* value) { return value != nullptr && value->outer != nullptr ? value->outer : value; }

struct CompactProduct {
  CompactGemm gemm;
  FusedTail tail;
  MatrixSource attributes;
  DescribeMatrix describe;
  const CompactMatrix* packed;

  Status operator()(Call& call) const {
    if (packed != nullptr) return multiply(call, *packed);
    Tensor inputs[kCompactInputs];
    for (const size_t index : kWeightInputs) inputs[index] = call.in(index);
    MatrixSource source = attributes;
    TRY(describe(inputs, source));
    CompactMatrix matrix(source, gemm.panel_width());
    uint8_t* memory = nullptr;
    TRY(call.scratch(matrix.bytes(), memory));
    matrix.pack(source, memory);
    return multiply(call, matrix);
  }

  Status multiply(Call& call, const CompactMatrix& right) const {
    const Tensor& left = call.in(kLeft);
    const Tensor& bias = call.in(Fusion::kBiasInput);
    REQUIRE(!bias.present() || bias.count() == right.columns, "it needs a bias for each column");
    ProductLayout layout;
    TRY(layout.plan(call.node().fusion.left_shape(left), {right.depth, right.columns}, false));
    TRY(call.allocate(0, layout.output));
    Product product = layout.first(left.data<float>(), call.out().data<float>());
    product.epilogue = tail.epilogue(call, layout.output);
    product.epilogue.bias = bias.data<float>();
    float* scratch = nullptr;
    TRY(call.scratch(gemm.scratch_size(call.workers(), right, product.rows), scratch));
    gemm.multiply(call.workers(), right, product, scratch);
    return tail.finish(call);
  }
};

}  // namespace

NumberGrid grid_of(const Tensor& tensor) {
  return {.data = tensor.data(), .type = tensor.type(), .bits = 8 * static_cast<int>(size_of(tensor.type()))};
}

Value* without_widening(Value* value) {
  const Node* cast = value != nullptr ? value->producer : nullptr;
  const bool widens = cast != nullptr && cast->is("Cast") && !cast->refused &&
                      value->type.element == DType::f32 && cast->input(0)->constant != nullptr &&
                      is_half(cast->input(0)->type.element);
  return widens ? cast->input(0) : value;
}

Status pack_compact(const Setup& op, int64_t panel_width, MatrixSource source, DescribeMatrix describe,
                    const CompactMatrix*& matrix) {
  for (const size_t index : kWeightInputs) {
    if (op.has(index) && op.input(index)->constant == nullptr) return {};
  }
  const Recipe recipe{describe,
                      {original(op.input(kScales)), original(op.input(kZeros)), original(op.input(kGroups))},
                      {static_cast<int64_t>(source.encoding), source.depth, source.block, source.depth_step,
                       source.codes.row_stride, reinterpret_cast<intptr_t>(source.table)}};
  Value& codes = *original(op.input(kCodes));
  int searched = 0;
  for (const Packed* known = codes.packed; known != nullptr && searched++ < kMostPackingsSearched;
       known = known->next) {
    const auto* shared = reinterpret_cast<const SharedMatrix*>(known->data);
    if (known->packing == kCompact && shared->recipe == recipe && shared->matrix.columns == source.columns)
      matrix = &shared->matrix;
  }
  if (matrix == nullptr) {
    Tensor inputs[kCompactInputs];
    for (const size_t index : kWeightInputs) {
      if (!op.has(index)) continue;
      TRY(op.input(index)->fetch());
      inputs[index] = *op.input(index)->constant;
    }
    TRY(describe(inputs, source));
    auto* shared = op.region().make<SharedMatrix>(recipe, CompactMatrix(source, panel_width));
    Tensor* memory = nullptr;
    TRY(op.keep(DType::u8, {shared->matrix.bytes()}, memory));
    shared->matrix.pack(source, memory->data<uint8_t>());
    codes.packed =
        op.region().make<Packed>(kCompact, nullptr, reinterpret_cast<const float*>(shared), codes.packed);
    matrix = &shared->matrix;
  }
  for (const size_t index : kWeightInputs) op.consume(index);
  return {};
}

Status bind_compact_product(Setup& op, const CompactGemm& gemm, const MatrixSource& source,
                            DescribeMatrix describe) {
  CompactProduct product{gemm, FusedTail(op), source, describe, nullptr};
  TRY(pack_compact(op, gemm.panel_width(), source, describe, product.packed));
  return op.bind(product);
}

}  // namespace whittle
