// Linear quantization. The kernels work between f32 and one quantized type; Casts around them serve the other
// floats.
#include <cmath>

#include "kernels/bytes.hpp"
#include "kernels/convert.hpp"
#include "kernels/simd/quantize.hpp"
#include "kernels/strided.hpp"
#include "ops/framework/operator.hpp"

#include CC_DOMAIN(ops_quantize)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_quantize);
namespace {

enum Input : uint8_t { kX, kScale, kZeroPoint };

constexpr Types<uint8_t, int8_t, uint16_t, int16_t, Bits<DType::u4>, Bits<DType::i4>, Bits<DType::u2>,
                Bits<DType::i2>, Bits<DType::f8e4m3fn>, Bits<DType::f8e4m3fnuz>, Bits<DType::f8e5m2>,
                Bits<DType::f8e5m2fnuz>, Bits<DType::f4e2m1>>
    kQuantized;

// A run of elements. Its scales and zero points start at `parameter`, and step by 0 or 1.
struct Stretch {
  const Tensor& x;
  const float* scales;
  const Tensor& zero_points;
  Tensor& y;
  int64_t start;
  int64_t count;
  int64_t parameter;
  int64_t step;

  float scale(int64_t i) const { return scales[parameter + i * step]; }
  template <class T, class Real = float>
  Real zero_point(int64_t i) const {
    return zero_points.present() ? static_cast<Real>(decode(zero_points.data<T>()[parameter + i * step])) : 0;
  }
};

// Which elements share a scale and a zero point: all, those at one position of an axis, or blocks along it.
struct Granularity {
  int64_t axis;
  int64_t block;

  explicit Granularity(const Setup& op)
      : axis(op.node().get_int("axis", 1)), block(op.node().get_int("block_size", 0)) {}

  // Allocates the output, and calls `convert` for stretches that together cover it.
  Status cover(Call& call, FunctionRef<void(const Stretch&)> convert) const {
    const Tensor& x = call.in(kX);
    const Tensor& scales = call.in(kScale);
    const Tensor& zero_points = call.in(kZeroPoint);
    REQUIRE(!zero_points.present() || zero_points.count() == scales.count(),
            "it needs a zero point for each scale");
    TRY(call.allocate(0, x.shape()));
    int64_t first = 0;
    int64_t first_parameter = 0;
    const auto walk = [&](const Shape& shape, const Shape& strides, const Shape& parameter_strides) {
      for_each_row(call.workers(), shape, {strides, parameter_strides}, [&](const Row& row) {
        // If the last, partial block has one element, a row may not be contiguous, and is converted element
        // by element.
        const int64_t count = row.step[0] == 1 ? row.count : 1;
        for (int64_t at = 0; at < row.count; at += count) {
          convert({x, scales.data<float>(), zero_points, call.out(), first + row.start[0] + at * row.step[0],
                   count, first_parameter + row.start[1] + at * row.step[1], row.step[1]});
        }
      });
    };
    if (scales.count() == 1) {
      walk({x.count()}, {1}, {0});
      return {};
    }

    int at = 0;
    TRY(resolve_axis(axis, x.rank(), at));
    const int64_t outer = x.shape().count(0, at);
    const int64_t length = x.dim(at);
    const int64_t inner = x.shape().count(at + 1);
    const int64_t size = clamp(block, 1, max(length, 1));
    Shape expected = block > 0 ? x.shape() : Shape{length};
    if (block > 0) expected[at] = ceil_div(length, size);
    REQUIRE(block >= 0 && scales.shape() == expected,
            "scales of shape %s do not fit input %s and the block size", scales.shape().text().chars,
            x.shape().text().chars);
    const Shape strides = {length * inner, size * inner, inner, 1};
    const Shape parameter_strides = block > 0 ? Shape{expected[at] * inner, inner, 0, 1} : Shape{0, 1, 0, 0};
    walk({outer, length / size, size, inner}, strides, parameter_strides);
    first = length / size * strides[1];
    first_parameter = length / size * inner;
    walk({outer, 1, length % size, inner}, strides, parameter_strides);
    return {};
  }
};

// Rounds a quotient to the precision of the division.
using Rounding = double (*)(double quotient);

template <DType Type>
double round_to(double quotient) {
  return decode(encode<Bits<Type>>(quotient, {}));
}

template <class T>
void quantize_stretch(const Stretch& s, Rounding rounding, Narrowing narrowing) {
  for (int64_t i = 0; i < s.count; ++i) {
    const double exact = static_cast<double>(s.x.data<float>()[s.start + i]) / s.scale(i);
    double value = rounding != nullptr ? rounding(exact) : static_cast<float>(exact);
    const float zero_point = s.zero_point<T>(i);
    if constexpr (kIsReal<T>) {
      if (zero_point != 0) value += zero_point;
    } else {
      constexpr int kBits = std::is_integral_v<T> ? 8 * sizeof(T) : sub_byte_bits(dtype_of<T>);
      constexpr bool kHasSign = std::is_signed_v<T> || dtype_of<T> == DType::i4 || dtype_of<T> == DType::i2;
      constexpr int kLowest = kHasSign ? -(1 << (kBits - 1)) : 0;
      value = std::nearbyint(value) + zero_point;
      value = value > kLowest ? min(value, kLowest + (1 << kBits) - 1) : kLowest;
    }
    s.y.data<T>()[s.start + i] = encode<T>(value, narrowing);
  }
}

template <class T>
void dequantize_stretch(const Stretch& s) {
  for (int64_t i = 0; i < s.count; ++i) {
    // An f32 cannot hold every i32, so the zero point is subtracted in f64 before rounding.
    using Exact = std::conditional_t<std::is_same_v<T, int32_t>, double, float>;
    const Exact steps = static_cast<Exact>(decode(s.x.data<T>()[s.start + i])) - s.zero_point<T, Exact>(i);
    s.y.data<float>()[s.start + i] = static_cast<float>(steps) * s.scale(i);
  }
}

template <class T>
constexpr bool kIsByte = is_byte(dtype_of<T>);

template <class T>
constexpr bool kIs16Bit = std::is_integral_v<T> && sizeof(T) == 2;

// Flipping the top bit turns i16 into u16.
template <class T>
constexpr int32_t kFlip = std::is_signed_v<T> ? 0x8000 : 0;

void cast_input(Setup& op, size_t index, DType type) {
  op.node().set_input(op.region(), index, op.cast(op.input(index), type));
}

Status require_scale_type(const Setup& op) {
  const DType type = op.type(kScale);
  REQUIRE(type == DType::f32 || is_half(type) || type == DType::f8e8m0 || type == DType::i32,
          "its scale cannot be %s", name_of(type));
  return {};
}

using WidenRange = void (*)(const float* x, size_t count, float* range);
using Quantize = void (*)(const float* x, float scale, const ByteCode& code, uint8_t* y, size_t count);

Status quantize_dynamically(Call& call, WidenRange widen_range, Quantize quantize) {
  const float* x = call.in(0).data<float>();
  const int64_t count = call.in(0).count();
  const Workers workers = call.workers();
  float ranges[ThreadPool::kMostThreads][2];
  zero_bytes(ranges, workers.count() * sizeof(ranges[0]));
  workers.run(ceil_div(count, kElementGrain), [&](int64_t task, int worker) {
    widen_range(x + task * kElementGrain, min(count - task * kElementGrain, kElementGrain), ranges[worker]);
  });
  float range[2] = {};
  widen_range(ranges[0], size_t{2} * workers.count(), range);
  const float scale = range[0] == range[1] ? 1 : (range[1] - range[0]) / 255;
  // The zero point is what the lowest number's distance from zero quantizes to.
  const float distance = -range[0];
  ByteCode code;
  quantize(&distance, scale, {}, &code.zero, 1);

  TRY(call.allocate(0, call.in(0).shape()));
  TRY(call.allocate(1, {}));
  TRY(call.allocate(2, {}));
  *call.out(1).data<float>() = scale;
  *call.out(2).data<uint8_t>() = code.zero;
  workers.run_ranges(count, kElementGrain, [&](int64_t begin, int64_t end) {
    quantize(x + begin, scale, code, call.out().data<uint8_t>() + begin, end - begin);
  });
  return {};
}

}  // namespace

WHITTLE_LOWERING(onnx, QuantizeLinear) {
  // Every attribute is read here, since a pass fuses only a node that has no unknown one.
  static_cast<void>(Granularity(op));
  op.flag("saturate");
  DType type = op.has(kZeroPoint) ? op.type(kZeroPoint) : DType::u8;
  TRY(op.get_type("output_dtype", type));
  REQUIRE(!op.has(kZeroPoint) || type == op.type(kZeroPoint),
          "output_dtype is not the type of the zero point");
  REQUIRE(op.type() == DType::f32 || is_half(op.type()) || op.type() == DType::i32, "its input cannot be %s",
          name_of(op.type()));
  TRY(require_scale_type(op));
  op.set_output_type(0, type);

  DType precision = op.type(kScale);
  TRY(op.get_type("precision", precision));
  // The precision is saved now, because it defaults to the scale's type, and the scale is about to be cast to
  // f32.
  op.node().fusion.quotient_type = precision;
  for (const size_t index : {kX, kScale}) {
    if (is_half(precision)) cast_input(op, index, precision);
    cast_input(op, index, DType::f32);
  }
  return {};
}

WHITTLE_OPERATOR(onnx, QuantizeLinear, 10, "TU|V:?", "Cast") {
  const Granularity granularity(op);
  const Narrowing narrowing = {.saturate = op.flag("saturate", true)};
  const DType type = op.output_type();
  const DType precision = op.node().fusion.quotient_type;
  Rounding rounding = nullptr;
  if (precision == DType::f64) rounding = [](double quotient) { return quotient; };
  if (is_half(precision)) {
    if (!CC_OPTIONAL(ops_quantize, "QuantizeLinear<half>")) return op.refuse(Code::not_in_package, "half");
    rounding = precision == DType::f16 ? round_to<DType::f16> : round_to<DType::bf16>;
  }
  return op.dispatch(kQuantized, type, [&]<class T>() {
    if constexpr (kIs16Bit<T>) {
      return op.bind([=, kernel = WHITTLE_SIMD(op.isa(), QuantizeKernels, quantize16)](Call& call) {
        return granularity.cover(call, [&](const Stretch& s) {
          if (rounding != nullptr || s.step != 0) return quantize_stretch<T>(s, rounding, narrowing);
          kernel(s.x.data<float>() + s.start, s.scale(0), kFlip<T>, s.zero_point<T, int32_t>(0) + kFlip<T>,
                 s.y.data<uint16_t>() + s.start, s.count);
        });
      });
    }
    Quantize bytes = nullptr;
    if constexpr (kIsByte<T>)
      bytes = rounding == nullptr ? WHITTLE_SIMD(op.isa(), QuantizeKernels, quantize) : nullptr;
    return op.bind([=](Call& call) {
      return granularity.cover(call, [&](const Stretch& s) {
        if (!kIsByte<T> || bytes == nullptr || s.step != 0)
          return quantize_stretch<T>(s, rounding, narrowing);
        bytes(s.x.data<float>() + s.start, s.scale(0), byte_code(dtype_of<T>, s.zero_points, s.parameter),
              s.y.data<uint8_t>() + s.start, s.count);
      });
    });
  });
}

WHITTLE_LOWERING(onnx, DequantizeLinear) {
  const Granularity granularity(op);
  TRY(require_scale_type(op));
  DType type = is_half(op.type(kScale)) ? op.type(kScale) : DType::f32;
  TRY(op.get_type("output_dtype", type));
  REQUIRE(type == DType::f32 || is_half(type), "its output cannot be %s", name_of(type));
  op.set_output_type(0, type);
  cast_input(op, kScale, DType::f32);
  if (type != DType::f32) {
    Value* wide = op.emit("DequantizeLinear", op.node().inputs,
                          {{"axis", granularity.axis}, {"block_size", granularity.block}});
    return op.result(0, op.cast(wide, type));
  }
  return {};
}

WHITTLE_OPERATOR(onnx, DequantizeLinear, 10, "TU|T:?", "Cast") {
  const Granularity granularity(op);
  return op.dispatch(kQuantized + Types<int32_t>{}, [&]<class T>() {
    if constexpr (kIsByte<T>) {
      return op.bind([granularity, bytes = WHITTLE_SIMD(op.isa(), QuantizeKernels, dequantize)](Call& call) {
        return granularity.cover(call, [&](const Stretch& s) {
          if (s.step != 0) return dequantize_stretch<T>(s);
          bytes(s.x.data<uint8_t>() + s.start, s.scale(0), byte_code(dtype_of<T>, s.zero_points, s.parameter),
                s.y.data<float>() + s.start, s.count);
        });
      });
    } else if constexpr (kIs16Bit<T>) {
      return op.bind(
          [granularity, kernel = WHITTLE_SIMD(op.isa(), QuantizeKernels, dequantize16)](Call& call) {
            return granularity.cover(call, [&](const Stretch& s) {
              if (s.step != 0) return dequantize_stretch<T>(s);
              kernel(s.x.data<uint16_t>() + s.start, s.scale(0), kFlip<T>,
                     s.zero_point<T, int32_t>(0) + kFlip<T>, s.y.data<float>() + s.start, s.count);
            });
          });
    } else {
      return op.bind([granularity](Call& call) {
        return granularity.cover(call, [](const Stretch& s) { dequantize_stretch<T>(s); });
      });
    }
  });
}

WHITTLE_OPERATOR(onnx, DynamicQuantizeLinear, 11, "f:ufu") {
  return op.bind([widen_range = WHITTLE_SIMD(op.isa(), QuantizeKernels, widen_range),
                  quantize = WHITTLE_SIMD(op.isa(), QuantizeKernels, quantize)](Call& call) {
    return quantize_dynamically(call, widen_range, quantize);
  });
}

}  // namespace whittle
