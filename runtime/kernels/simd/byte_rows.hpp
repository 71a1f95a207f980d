// What keeps a quantized graph in bytes between its products. Each kernel does in registers what
// DequantizeLinear, an operator and QuantizeLinear would do in three passes over memory.
#pragma once

#include "kernels/simd/byte_codes.hpp"
#include "kernels/simd/dispatch.hpp"

namespace whittle {

// How bytes stand for numbers.
struct ByteScale {
  float scale = 1;
  ByteCode code = {};

  WHITTLE_INLINE bool operator==(const ByteScale& other) const {
    return scale == other.scale && code.flip == other.code.flip && code.zero == other.code.zero;
  }
};

struct ByteOperand {
  const void* data;
  // 1, or 0 for an operand that repeats.
  int64_t step;
  // Null if the operand is f32.
  const ByteScale* bytes;
};

struct ByteCombination {
  bool multiplies;
  // The sum or product is clamped to these.
  float low;
  float high;
  ByteScale result;
};

// One window of a channels-last image, without its padding.
struct ByteWindow {
  const uint8_t* first;
  int64_t lines;
  int64_t line_stride;
  int64_t pixels;
  int64_t pixel_stride;
  int64_t channels;
  // Otherwise the result is the sum times `factor`.
  bool takes_largest;
  float factor;
  ByteScale input;
  ByteScale result;
};

template <Isa Target>
struct ByteRowKernels {
  // These two may write over an operand of bytes.
  static void look_up(const uint8_t* x, const uint8_t* table, uint8_t* y, int64_t count);
  static void combine(const ByteCombination& how, const ByteOperand& a, const ByteOperand& b, uint8_t* y,
                      int64_t count);
  static void pool(const ByteWindow& given, uint8_t* y);
};

}  // namespace whittle
