#include "values/element_type.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "support/error.hpp"
#include "support/text.hpp"

namespace tools {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::array<ElementType, 26> kTypes = {{
    {WHITTLE_FLOAT32, "float32", Family::kFloat, 32, "f4"},
    {WHITTLE_UINT8, "uint8", Family::kUnsigned, 8, "u1"},
    {WHITTLE_INT8, "int8", Family::kSigned, 8, "i1"},
    {WHITTLE_UINT16, "uint16", Family::kUnsigned, 16, "u2"},
    {WHITTLE_INT16, "int16", Family::kSigned, 16, "i2"},
    {WHITTLE_INT32, "int32", Family::kSigned, 32, "i4"},
    {WHITTLE_INT64, "int64", Family::kSigned, 64, "i8"},
    {WHITTLE_STRING, "string", Family::kString, 0, ""},
    {WHITTLE_BOOL, "bool", Family::kBool, 8, "b1"},
    {WHITTLE_FLOAT16, "float16", Family::kFloat, 16, "f2"},
    {WHITTLE_FLOAT64, "float64", Family::kFloat, 64, "f8"},
    {WHITTLE_UINT32, "uint32", Family::kUnsigned, 32, "u4"},
    {WHITTLE_UINT64, "uint64", Family::kUnsigned, 64, "u8"},
    {WHITTLE_COMPLEX64, "complex64", Family::kComplex, 64, "c8"},
    {WHITTLE_COMPLEX128, "complex128", Family::kComplex, 128, "c16"},
    {WHITTLE_BFLOAT16, "bfloat16", Family::kFloat, 16, ""},
    {WHITTLE_FLOAT8_E4M3FN, "float8_e4m3fn", Family::kFloat, 8, ""},
    {WHITTLE_FLOAT8_E4M3FNUZ, "float8_e4m3fnuz", Family::kFloat, 8, ""},
    {WHITTLE_FLOAT8_E5M2, "float8_e5m2", Family::kFloat, 8, ""},
    {WHITTLE_FLOAT8_E5M2FNUZ, "float8_e5m2fnuz", Family::kFloat, 8, ""},
    {WHITTLE_UINT4, "uint4", Family::kUnsigned, 4, ""},
    {WHITTLE_INT4, "int4", Family::kSigned, 4, ""},
    {WHITTLE_FLOAT4_E2M1, "float4_e2m1", Family::kFloat, 4, ""},
    {WHITTLE_FLOAT8_E8M0, "float8_e8m0", Family::kFloat, 8, ""},
    {WHITTLE_UINT2, "uint2", Family::kUnsigned, 2, ""},
    {WHITTLE_INT2, "int2", Family::kSigned, 2, ""},
}};

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// Which bit patterns of a narrow float are not finite.
enum class Special : uint8_t { kIeee, kAllOnesIsNan, kNegativeZeroIsNan, kNone };

struct NarrowFloat {
  int exponent_bits;
  int mantissa_bits;
  int bias;
  Special special;

  [[nodiscard]] uint64_t sign_bit() const { return uint64_t{1} << (exponent_bits + mantissa_bits); }

  [[nodiscard]] double decode(uint64_t bits) const {
    const uint64_t magnitude = bits & (sign_bit() - 1);
    const uint64_t leading_one = uint64_t{1} << mantissa_bits;
    const uint64_t mantissa = magnitude & (leading_one - 1);
    const int exponent = static_cast<int>(magnitude >> mantissa_bits);
    const double sign = (bits & sign_bit()) != 0 ? -1 : 1;
    if (special == Special::kAllOnesIsNan && magnitude == sign_bit() - 1) return kNan;
    if (special == Special::kNegativeZeroIsNan && magnitude == 0 && sign < 0) return kNan;
    if (special == Special::kIeee && exponent == (1 << exponent_bits) - 1) {
      return mantissa == 0 ? sign * std::numeric_limits<double>::infinity() : kNan;
    }
    const uint64_t significand = exponent == 0 ? mantissa : mantissa + leading_one;
    return sign * std::ldexp(static_cast<double>(significand), std::max(exponent, 1) - bias - mantissa_bits);
  }

  // Magnitudes rise with their bit patterns, so the pattern is found bit by bit.
  [[nodiscard]] uint64_t encode(double number) const {
    uint64_t bits = 0;
    for (uint64_t bit = sign_bit() / 2; bit > 0; bit /= 2) {
      if (decode(bits | bit) <= std::abs(number)) bits |= bit;
    }
    return number < 0 && bits != 0 ? bits | sign_bit() : bits;
  }
};

NarrowFloat narrow_float(whittle_type type) {
  switch (type) {
    case WHITTLE_FLOAT16: return {5, 10, 15, Special::kIeee};
    case WHITTLE_BFLOAT16: return {8, 7, 127, Special::kIeee};
    case WHITTLE_FLOAT8_E4M3FN: return {4, 3, 7, Special::kAllOnesIsNan};
    case WHITTLE_FLOAT8_E4M3FNUZ: return {4, 3, 8, Special::kNegativeZeroIsNan};
    case WHITTLE_FLOAT8_E5M2: return {5, 2, 15, Special::kIeee};
    case WHITTLE_FLOAT8_E5M2FNUZ: return {5, 2, 16, Special::kNegativeZeroIsNan};
    default: return {2, 1, 1, Special::kNone};
  }
}

constexpr int kE8m0Bias = 127;

// The type of each half of a complex number; any other type itself.
const ElementType& number_type(whittle_type type) {
  if (type == WHITTLE_COMPLEX64) return element_type(WHITTLE_FLOAT32);
  return element_type(type == WHITTLE_COMPLEX128 ? WHITTLE_FLOAT64 : type);
}

uint64_t bits_at(const Tensor& tensor, const ElementType& type, size_t index) {
  uint64_t bits = 0;
  std::memcpy(&bits, tensor.bytes.data() + (index * type.size()), type.size());
  return bits;
}

uint64_t encode(const ElementType& type, double number) {
  if (type.family != Family::kFloat) {
    return static_cast<uint64_t>(static_cast<int64_t>(number)) & (~uint64_t{0} >> (64 - type.bits));
  }
  if (type.type == WHITTLE_FLOAT64) return std::bit_cast<uint64_t>(number);
  if (type.type == WHITTLE_FLOAT32) return std::bit_cast<uint32_t>(static_cast<float>(number));
  if (type.type == WHITTLE_FLOAT8_E8M0)
    return std::clamp(std::ilogb(number), -kE8m0Bias, kE8m0Bias) + kE8m0Bias;
  return narrow_float(type.type).encode(number);
}

std::string number_text(const Tensor& tensor, size_t index) {
  const ElementType& type = number_type(tensor.type);
  const long double number = number_at(tensor, index);
  if (type.family == Family::kBool) return number == 0 ? "false" : "true";
  if (type.family == Family::kSigned) return std::to_string(static_cast<int64_t>(number));
  if (type.family == Family::kUnsigned) return std::to_string(static_cast<uint64_t>(number));
  if (std::isnan(number)) return fmt::format("nan(0x{:x})", bits_at(tensor, type, index));
  if (type.bits == 64) return fmt::format("{}", static_cast<double>(number));
  return fmt::format("{}", static_cast<float>(number));
}

}  // namespace

const ElementType& element_type_numbered(int64_t onnx_number) {
  if (onnx_number < 1 || onnx_number > std::ssize(kTypes)) fail("unknown element type {}", onnx_number);
  return kTypes.at(static_cast<size_t>(onnx_number - 1));
}

const ElementType& element_type(whittle_type type) { return element_type_numbered(type); }

const ElementType* element_type_from_numpy(std::string_view code) {
  const auto* found = std::ranges::find(kTypes, code, &ElementType::numpy);
  return code.empty() || found == kTypes.end() ? nullptr : found;
}

size_t element_count(const Shape& shape) {
  constexpr size_t kLimit = size_t{1} << 48;  // leaves room to multiply by an element's size
  if (std::ranges::any_of(shape, [](int64_t dim) { return dim < 0; })) {
    fail("the shape {} has a negative dimension", shape_text(shape));
  }
  if (std::ranges::find(shape, 0) != shape.end()) return 0;
  size_t count = 1;
  for (const int64_t dim : shape) {
    if (static_cast<size_t>(dim) > kLimit / count) fail("the shape {} is too large", shape_text(shape));
    count *= static_cast<size_t>(dim);
  }
  return count;
}

std::string shape_text(const Shape& shape) {
  std::vector<std::string> dims;
  for (const int64_t dim : shape) dims.push_back(std::to_string(dim));
  return "[" + join(dims, ",") + "]";
}

size_t number_count(const Tensor& tensor) {
  return tensor.type == WHITTLE_STRING ? 0 : tensor.bytes.size() / number_type(tensor.type).size();
}

long double number_at(const Tensor& tensor, size_t index) {
  const ElementType& type = number_type(tensor.type);
  const uint64_t bits = bits_at(tensor, type, index);
  const int unused = 64 - type.bits;
  if (type.family == Family::kSigned) return static_cast<int64_t>(bits << unused) >> unused;
  if (type.family != Family::kFloat) return bits << unused >> unused;
  if (type.type == WHITTLE_FLOAT64) return std::bit_cast<double>(bits);
  if (type.type == WHITTLE_FLOAT32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  if (type.type == WHITTLE_FLOAT8_E8M0) {
    return bits == 0xff ? kNan : std::ldexp(1.0, static_cast<int>(bits) - kE8m0Bias);
  }
  return narrow_float(type.type).decode(bits);
}

void append_number(Tensor& tensor, double number) {
  const ElementType& type = number_type(tensor.type);
  const auto bytes = std::bit_cast<std::array<char, 8>>(encode(type, number));
  tensor.bytes.append(bytes.data(), type.size());
}

std::string element_text(const Tensor& tensor, size_t index) {
  switch (element_type(tensor.type).family) {
    case Family::kString: return "\"" + printable(tensor.strings.at(index)) + "\"";
    case Family::kComplex:
      return fmt::format("({}, {})", number_text(tensor, 2 * index), number_text(tensor, (2 * index) + 1));
    default: return number_text(tensor, index);
  }
}

}  // namespace tools
