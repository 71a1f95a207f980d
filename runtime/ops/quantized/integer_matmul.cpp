// Products of 8-bit matrices, which differ only in what becomes of the sums.

#include "kernels/bytes.hpp"
#include "kernels/integer_gemm.hpp"
#include "kernels/simd/integer_gemm.hpp"
#include "kernels/simd/quantize.hpp"
#include "kernels/strided.hpp"
#include "ops/framework/operator.hpp"
#include "ops/shared/byte_weights.hpp"
#include "ops/shared/scaled_sums.hpp"

#include CC_DOMAIN(ops_integer_matmul)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_integer_matmul);
namespace {

// Where the operands are among a node's inputs.
struct Positions {
  uint8_t a;
  uint8_t a_zero;
  uint8_t b;
  uint8_t b_zero;
};

// The sizes of one run, by numpy's rules.
struct Batches {
  Shape batch;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;

  // Also allocates the output.
  Status start(Call& call, const Shape& a, const Shape& b) {
    rows = a.back(1);
    depth = a.back();
    columns = b.rank() > 1 ? b.back() : 1;
    REQUIRE(a.rank() > 0 && b.rank() > 0 && b.back(b.rank() > 1 ? 1 : 0) == depth,
            "shapes %s and %s cannot be multiplied", a.text().chars, b.text().chars);
    TRY(broadcast(leading(a), leading(b), batch));
    Shape shape = batch;
    if (a.rank() > 1) shape.push(rows);
    if (b.rank() > 1) shape.push(columns);
    return call.allocate(0, shape);
  }

  static Shape leading(const Shape& shape) { return shape.slice(0, max(shape.rank() - 2, 0)); }
  // Which of a tensor's matrices takes part in this product of the batch.
  int64_t matrix_of(const Shape& shape, int64_t product) const {
    return offset_of(position_of(product, batch), broadcast_strides(leading(shape), batch.rank()));
  }

  // A scale or zero point may be a single value, a vector along the rows of A or the columns of B, or a batch
  // of such vectors.
  Status check(const Tensor& parameter, bool of_rows) const {
    if (!parameter.present() || parameter.count() == 1) return {};
    const Shape& shape = parameter.shape();
    REQUIRE(shape.count(leading(shape).rank()) == (of_rows ? rows : columns) &&
                (shape.rank() == 1 || shape.back(of_rows ? 0 : 1) == 1),
            "a scale or zero point of shape %s does not fit", shape.text().chars);
    return check_broadcasts_to(leading(shape), batch);
  }
  // Where such a parameter starts for this product.
  int64_t first_of(const Tensor& parameter, int64_t product) const {
    const Shape& shape = parameter.shape();
    return parameter.count() <= 1 ? 0 : matrix_of(shape, product) * shape.count(leading(shape).rank());
  }
};

// Whether the node replaced a product of floats, and is so deep that its sums might overflow 32 bits.
bool outgrows_sums(const Node& node, const Batches& sizes) {
  return node.fusion.real_sums && sizes.depth > kMostByteDepth;
}

class ByteMatMul {
 public:
  ByteMatMul(Isa isa, WriteSums write, Positions at) : gemm_(isa, write), at_(at) {}

  Status prepare(Setup& op) {
    REQUIRE(is_byte(op.type(at_.a)) && is_byte(op.type(at_.b)), "its operands must be u8 or i8");
    const Tensor* b = op.constant(at_.b);
    const Tensor absent;
    const Tensor* zero = op.has(at_.b_zero) ? op.constant(at_.b_zero) : &absent;
    if (b == nullptr || zero == nullptr || b->rank() != 2 || zero->rank() > 1) return {};
    const Batches sizes = {.batch = {}, .columns = b->dim(1), .depth = b->dim(0)};
    TRY(sizes.check(*zero, false));
    if (outgrows_sums(op.node(), sizes)) return {};
    b_shape_ = b->shape();
    const auto pack_matrix = [&](int8_t* packed) {
      pack(sizes, *b, *zero, 0, packed);
      return Status();
    };
    return pack_bytes_once(op, at_.b, at_.b_zero, kByteMatrix, gemm_.packed_size(sizes.depth, sizes.columns),
                           pack_matrix, packed_);
  }

  ByteMatMul writing(WriteSums write) const {
    ByteMatMul other = *this;
    other.gemm_.set_writer(write);
    return other;
  }

  Status start(Call& call, Batches& sizes) const {
    TRY(sizes.start(call, call.node().fusion.left_shape(call.in(at_.a)),
                    packed_ != nullptr ? b_shape_ : call.in(at_.b).shape()));
    TRY(sizes.check(call.in(at_.a_zero), true));
    return sizes.check(call.in(at_.b_zero), false);
  }

  Status multiply(Call& call, const Batches& sizes, const IntegerOutput& output) const {
    if (call.out().count() == 0) return {};
    const Tensor& a = call.in(at_.a);
    const Tensor& a_zero = call.in(at_.a_zero);
    const int64_t code_step = a_zero.count() > 1 ? 1 : 0;
    // With one B and one zero point for A, the batch is a single tall matrix.
    const int64_t stacked = packed_ != nullptr && code_step == 0 ? sizes.batch.count() : 1;
    const int64_t rows = stacked * sizes.rows;
    int16_t* scratch = nullptr;
    ByteCode* codes = nullptr;
    int8_t* packed = nullptr;
    TRY(call.scratch(call.workers().count() * gemm_.scratch_size(sizes.depth), scratch));
    TRY(call.scratch(code_step != 0 ? rows : 1, codes));
    if (packed_ == nullptr) TRY(call.scratch(gemm_.packed_size(sizes.depth, sizes.columns), packed));

    static constexpr int64_t kWholeRow = 0;
    IntegerProduct product = {.columns = sizes.columns,
                              .depth = sizes.depth,
                              .left_end = a.data<uint8_t>() + a.count(),
                              .windows = {{rows}, {sizes.depth}, {&kWholeRow, 1}},
                              .codes = codes,
                              .code_step = code_step,
                              .packed_right = packed_ != nullptr ? packed_ : packed,
                              .output = output};
    for (int64_t index = 0; index < sizes.batch.count(); index += stacked) {
      if (packed_ == nullptr) pack(sizes, call.in(at_.b), call.in(at_.b_zero), index, packed);
      const int64_t first_code = sizes.first_of(a_zero, index);
      for (int64_t row = 0; row <= (rows - 1) * code_step; ++row)
        codes[row] = byte_code(a.type(), a_zero, first_code + row);
      product.left = a.data<uint8_t>() + sizes.matrix_of(a.shape(), index) * sizes.rows * sizes.depth;
      product.first_row = index * sizes.rows;
      gemm_.multiply(call.workers(), product, scratch);
    }
    return {};
  }

 private:
  void pack(const Batches& sizes, const Tensor& b, const Tensor& zero, int64_t product,
            int8_t* packed) const {
    const int64_t first = sizes.first_of(zero, product);
    gemm_.pack(
        b.data<uint8_t>() + sizes.matrix_of(b.shape(), product) * sizes.depth * sizes.columns, sizes.depth,
        sizes.columns, sizes.columns, 1,
        [&](int64_t column) { return byte_code(b.type(), zero, first + column); }, packed);
  }

  IntegerGemm gemm_;
  Positions at_;
  // Set if B is a constant matrix.
  const int8_t* packed_ = nullptr;
  Shape b_shape_;
};

constexpr Positions kIntegerPositions = {0, 2, 1, 3};

enum QLinearInput : uint8_t { kA, kAScale, kAZero, kB, kBScale, kBZero, kYScale, kYZero };
using Quantize = void (*)(const float* x, float scale, const ByteCode& code, uint8_t* y, size_t count);

// One element of the product, summed in 64 bits. Only nodes from fuse_quantized_product get here, so A has
// one zero point and B has at most one for each column.
int64_t long_sum(const Call& call, const Batches& sizes, int64_t row, int64_t column) {
  const Tensor& a = call.in(kA);
  const Tensor& b = call.in(kB);
  const ByteCode a_code = byte_code(a.type(), call.in(kAZero));
  const ByteCode b_code = byte_code(b.type(), call.in(kBZero), column);
  const int64_t product = row / sizes.rows;
  const uint8_t* left =
      a.data<uint8_t>() + (sizes.matrix_of(a.shape(), product) * sizes.rows + row % sizes.rows) * sizes.depth;
  const uint8_t* right =
      b.data<uint8_t>() + sizes.matrix_of(b.shape(), product) * sizes.depth * sizes.columns + column;
  int64_t sum = 0;
  for (int64_t k = 0; k < sizes.depth; ++k) {
    sum += int64_t{(left[k] ^ a_code.flip) - a_code.zero} *
           ((right[k * sizes.columns] ^ b_code.flip) - b_code.zero);
  }
  return sum;
}

Status multiply_quantized(Call& call, const ByteMatMul& matmul, WriteSums write_bytes, Quantize quantize) {
  Batches sizes;
  TRY(matmul.start(call, sizes));
  const Tensor& a_scale = call.in(kAScale);
  const Tensor& b_scale = call.in(kBScale);
  TRY(sizes.check(a_scale, true));
  TRY(sizes.check(b_scale, false));
  REQUIRE(call.in(kYScale).count() == 1 && call.in(kYZero).count() == 1,
          "the output needs one scale and one zero point");
  const float y_scale = *call.in(kYScale).data<float>();
  const ByteCode code = byte_code(call.out().type(), call.in(kYZero));
  const int64_t columns = sizes.columns;
  const int64_t count = call.out().count();
  if (count == 0) return {};
  const bool too_long = outgrows_sums(call.node(), sizes);
  const int64_t a_step = a_scale.count() > 1 ? 1 : 0;
  const int64_t b_step = b_scale.count() > 1 ? 1 : 0;
  int32_t* sums = nullptr;
  float* scaled = nullptr;
  if (!too_long && a_step == 0 && (b_step == 0 || b_scale.count() == columns)) {
    // With one factor for each column, the sums become bytes while they are in the cache.
    TRY(call.scratch(columns + kMostPanelWidth, scaled));
    for (int64_t column = 0; column < columns + kMostPanelWidth; ++column)
      scaled[column] =
          *a_scale.data<float>() * b_scale.data<float>()[min(column, columns - 1) * b_step] / y_scale;
    return matmul.writing(write_bytes)
        .multiply(call, sizes,
                  {.data = call.out().data(), .stride = columns, .scales = scaled, .code = code});
  }
  TRY(call.scratch(count, sums));
  TRY(call.scratch(count, scaled));
  if (!too_long) TRY(matmul.multiply(call, sizes, {sums, columns}));
  call.workers().run_ranges(
      count / columns, too_long ? 1 : ceil_div(kElementGrain, columns), [&](int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; ++row) {
          const float left =
              a_scale.data<float>()[sizes.first_of(a_scale, row / sizes.rows) + row % sizes.rows * a_step];
          const float* right = b_scale.data<float>() + sizes.first_of(b_scale, row / sizes.rows);
          for (int64_t column = 0, at = row * columns; column < columns; ++column, ++at) {
            const int64_t sum = too_long ? long_sum(call, sizes, row, column) : sums[at];
            scaled[at] = static_cast<float>(sum) * (left * right[column * b_step] / y_scale);
          }
        }
        quantize(scaled + begin * columns, 1, code, call.out().data<uint8_t>() + begin * columns,
                 (end - begin) * columns);
      });
  return {};
}

}  // namespace

WHITTLE_OPERATOR(onnx, MatMulInteger, 10, "TU|TU:i", kCostly) {
  ByteMatMul matmul(op.isa(), WHITTLE_SIMD(op.isa(), IntegerGemmKernels, write_integers), kIntegerPositions);
  TRY(matmul.prepare(op));
  return op.bind([matmul](Call& call) -> Status {
    Batches sizes;
    TRY(matmul.start(call, sizes));
    return matmul.multiply(call, sizes, {call.out().data(), sizes.columns});
  });
}

// MatMulInteger, converted to f32, times a scale (one for all, or one for each column) plus a bias for each
// column.
WHITTLE_OPERATOR(internal, ScaledMatMulInteger, 1, "TU|TUff:f") {
  enum : uint8_t { kScales = 4, kBias };
  ByteMatMul matmul(op.isa(), WHITTLE_SIMD(op.isa(), IntegerGemmKernels, write_floats), kIntegerPositions);
  TRY(matmul.prepare(op));
  return op.bind([matmul](Call& call) -> Status {
    Batches sizes;
    TRY(matmul.start(call, sizes));
    IntegerOutput output = {call.out().data(), sizes.columns};
    TRY(scale_sums(call, call.in(kScales), call.in(kBias), sizes.columns, output));
    return matmul.multiply(call, sizes, output);
  });
}

WHITTLE_LOWERING(onnx, QLinearMatMul) {
  REQUIRE(op.type(kAScale) == DType::f32, "its scales cannot be %s", name_of(op.type(kAScale)));
  if (is_byte(op.type(kA)) && is_byte(op.type(kB)) && is_byte(op.type(kYZero))) return {};
  const auto real = [&](size_t index, int axis) {
    return op.emit("DequantizeLinear", {op.input(index), op.input(index + 1), op.input(index + 2)},
                   {{"axis", axis}});
  };
  Value* product = op.emit("MatMul", {real(kA, -2), real(kB, -1)});
  return op.result(0, op.emit("QuantizeLinear", {product, op.input(kYScale), op.input(kYZero)}));
}

WHITTLE_OPERATOR(onnx, QLinearMatMul, 10, "~TWTUWUWV:V", kCostly, "DequantizeLinear MatMul QuantizeLinear") {
  ByteMatMul matmul(op.isa(), WHITTLE_SIMD(op.isa(), IntegerGemmKernels, write_integers),
                    {kA, kAZero, kB, kBZero});
  TRY(matmul.prepare(op));
  return op.bind([matmul, write_bytes = WHITTLE_SIMD(op.isa(), IntegerGemmKernels, write_bytes),
                  quantize = WHITTLE_SIMD(op.isa(), QuantizeKernels, quantize)](Call& call) {
    return multiply_quantized(call, matmul, write_bytes, quantize);
  });
}

}  // namespace whittle
