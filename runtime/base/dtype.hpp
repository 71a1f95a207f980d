// Element types.
#pragma once

#include "base/basics.hpp"

namespace whittle {

// In the order of ONNX's TensorProto.DataType.
enum class DType : uint8_t {
  undefined,
  f32,
  u8,
  i8,
  u16,
  i16,
  i32,
  i64,
  string,
  boolean,
  f16,
  f64,
  u32,
  u64,
  c64,
  c128,
  bf16,
  f8e4m3fn,
  f8e4m3fnuz,
  f8e5m2,
  f8e5m2fnuz,
  u4,
  i4,
  f4e2m1,
  f8e8m0,
  u2,
  i2,
};
inline constexpr int kDTypeCount = 27;

// These names are part of gate names, and so of the stats format.
inline constexpr char kDTypeNames[kDTypeCount][11] = {
    "?",          "f32",    "u8",         "i8",  "u16", "i16",    "i32",    "i64",  "string",
    "bool",       "f16",    "f64",        "u32", "u64", "c64",    "c128",   "bf16", "f8e4m3fn",
    "f8e4m3fnuz", "f8e5m2", "f8e5m2fnuz", "u4",  "i4",  "f4e2m1", "f8e8m0", "u2",   "i2"};
inline constexpr uint8_t kDTypeSizes[kDTypeCount] = {
    0, 4, 1, 1, 2, 2, 4, 8, sizeof(void*), 1, 2, 8, 4, 8, 8, 16, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};

[[gnu::const]] const char* look_up_name(DType type);
constexpr const char* name_of(DType type) {
  return std::is_constant_evaluated() ? kDTypeNames[static_cast<int>(type)] : look_up_name(type);
}
// The size of an element in memory. An element of a sub-byte type takes a whole byte and sits in its low
// bits.
constexpr size_t size_of(DType type) { return kDTypeSizes[static_cast<int>(type)]; }
// The bits of an element in a model's file, where sub-byte elements are packed.
constexpr size_t bits_in_file(DType type) {
  if (type == DType::u4 || type == DType::i4 || type == DType::f4e2m1) return 4;
  return type == DType::u2 || type == DType::i2 ? 2 : 8 * size_of(type);
}
// DType::undefined for a number that names no type.
constexpr DType dtype_from_onnx(int64_t number) {
  return number > 0 && number < kDTypeCount ? static_cast<DType>(number) : DType::undefined;
}
constexpr bool is_half(DType type) { return type == DType::f16 || type == DType::bf16; }

// The layout of the C API's whittle_string.
struct String {
  const char* data;
  size_t size;
};
// A string element points to text that the session, the run or the caller owns, so operators that move data
// can copy it like a number. Null is the empty string, so zeroed memory holds valid elements.
struct StringRef {
  const String* text;

  String get() const { return text != nullptr ? *text : String{"", 0}; }
};
[[gnu::pure]] bool operator==(String a, String b);
inline bool operator==(StringRef a, StringRef b) { return a.get() == b.get(); }

// An element of a type that C++ has no arithmetic for.
template <DType Type>
struct Bits {
  std::conditional_t<size_of(Type) == 2, uint16_t, uint8_t> bits;
};

template <class T>
inline constexpr DType dtype_of = DType::undefined;
template <DType Type>
inline constexpr DType dtype_of<Bits<Type>> = Type;
// clang-format off
template <> inline constexpr DType dtype_of<float> = DType::f32;
template <> inline constexpr DType dtype_of<double> = DType::f64;
template <> inline constexpr DType dtype_of<int8_t> = DType::i8;
template <> inline constexpr DType dtype_of<int16_t> = DType::i16;
template <> inline constexpr DType dtype_of<int32_t> = DType::i32;
template <> inline constexpr DType dtype_of<int64_t> = DType::i64;
template <> inline constexpr DType dtype_of<uint8_t> = DType::u8;
template <> inline constexpr DType dtype_of<uint16_t> = DType::u16;
template <> inline constexpr DType dtype_of<uint32_t> = DType::u32;
template <> inline constexpr DType dtype_of<uint64_t> = DType::u64;
template <> inline constexpr DType dtype_of<bool> = DType::boolean;
template <> inline constexpr DType dtype_of<StringRef> = DType::string;
// clang-format on

// A list of element types; lists are joined with `+`.
template <class... Ts>
struct Types {};
template <class... As, class... Bs>
constexpr Types<As..., Bs...> operator+(Types<As...> /*a*/, Types<Bs...> /*b*/) {
  return {};
}
inline constexpr Types<float, double> kFloats;
inline constexpr Types<int8_t, int16_t, int32_t, int64_t> kSigned;
inline constexpr Types<uint8_t, uint16_t, uint32_t, uint64_t> kUnsigned;
inline constexpr Types<int32_t, int64_t, uint32_t, uint64_t> kWideIntegers;
inline constexpr auto kIntegers = kSigned + kUnsigned;
inline constexpr auto kNumbers = kFloats + kIntegers;

}  // namespace whittle
