// The operators that the keep_compact pass makes, for a constant matrix of 16-bit floats or of quantized
// integers. Both take the inputs of ops/shared/compact_product.hpp, which the pass has checked.
#include "ops/framework/operator.hpp"
#include "ops/shared/compact_product.hpp"
#include "ops/shared/indices.hpp"

#include CC_DOMAIN(ops_compact_weights)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_compact_weights);
namespace {

// The scales and zero points are one for all, one for each column, or a matrix that lies as the codes do.
Status describe(const Tensor* inputs, MatrixSource& source) {
  const bool transposed = source.codes.row_stride == 1;
  const auto place = [&](const Tensor& tensor, int64_t rows) {
    NumberGrid grid = grid_of(tensor);
    if (tensor.count() == 1) return grid;
    grid.row_stride = transposed ? 1 : source.columns;
    grid.column_stride = transposed ? rows : 1;
    return grid;
  };
  source.codes = place(inputs[kCodes], source.depth);
  source.scales = place(inputs[kScales], ceil_div(source.depth, source.block));
  source.zeros = place(inputs[kZeros], ceil_div(source.depth, source.block));
  source.zero = static_cast<float>(source.codes.zero_code());
  return {};
}

MatrixSource source_of(const Setup& op) {
  const bool transposed = op.flag("transposed");
  const Shape& shape = *op.node().constant_shape(kCodes);
  const DType type = op.type(kCodes);
  return {.encoding = type == DType::f16        ? Encoding::f16
                      : type == DType::bf16     ? Encoding::bf16
                      : bits_in_file(type) == 8 ? Encoding::bits8
                                                : Encoding::bits4,
          .depth = shape[transposed ? 1 : 0],
          .columns = shape[transposed ? 0 : 1],
          .block = op.node().get_int("block", 1),
          .codes = {.row_stride = transposed ? 1 : 0}};
}

Status gather(Call& call, const CompactMatrix& table) {
  const Tensor& indices = call.in(kLeft);
  TRY(check_indices(indices, table.columns));
  Shape shape = indices.shape();
  shape.push(table.depth);
  TRY(call.allocate(0, shape));
  call.workers().run_ranges(indices.count(), 64, [&](int64_t at, int64_t end) {
    for (; at < end; ++at)
      table.read_column(from_start(indices.index(at), table.columns),
                        call.out().data<float>() + at * table.depth);
  });
  return {};
}

}  // namespace

WHITTLE_OPERATOR(internal, CompactMatMul, 1, "fA|ffAA:f", kCostly) {
  const MatrixSource source = source_of(op);
  const auto bind = [&](const CompactGemm& gemm) { return bind_compact_product(op, gemm, source, describe); };
  // The pass makes this node only if its gate is kept.
  if (source.encoding == Encoding::f16 && CC_OPTIONAL(ops_compact_weights, "CompactMatMul<f16>"))
    return bind(CompactGemm::of<Encoding::f16>(op.isa()));
  if (source.encoding == Encoding::bf16 && CC_OPTIONAL(ops_compact_weights, "CompactMatMul<bf16>"))
    return bind(CompactGemm::of<Encoding::bf16>(op.isa()));
  if (source.encoding == Encoding::bits8 && CC_OPTIONAL(ops_compact_weights, "CompactMatMul<8>"))
    return bind(CompactGemm::of<Encoding::bits8>(op.isa()));
  if (source.encoding == Encoding::bits4 && CC_OPTIONAL(ops_compact_weights, "CompactMatMul<4>"))
    return bind(CompactGemm::of<Encoding::bits4>(op.isa()));
  return op.refuse(Code::not_in_package, name_of(op.type(kCodes)));
}

// Gather along the first axis of a quantized table. The table is packed transposed, as a language model's
// last product wants it too.
WHITTLE_OPERATOR(internal, CompactGather, 1, "IA|ffAA:f") {
  const CompactMatrix* table = nullptr;
  TRY(pack_compact(op, Gemm(op.isa()).panel_width(), source_of(op), describe, table));
  return op.bind([table](Call& call) { return gather(call, *table); });
}

}  // namespace whittle
