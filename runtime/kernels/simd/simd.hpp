// The SIMD kernels. simd.cpp is compiled once for each instruction set, and the linker keeps a kernel only
// if gated code names it, so these files need no gates of their own.
#pragma once

#include "base/basics.hpp"
#include "base/cpu.hpp"
#include "whittle_isa.h"

namespace whittle {

struct GemmBlock;
struct DepthwiseRow;
struct WinogradTile;
struct ByteCode;
struct ByteRows;
struct IntegerDepthwise;
struct IntegerPanel;

template <Isa Target>
struct Simd {
  // UnaryRows over f32. Parameters are in brackets.
  static void clamp(const void* x, void* y, size_t count, const float* parameters);  // [low, high]
  static void exp(const void* x, void* y, size_t count, const float* parameters);
  static void erf(const void* x, void* y, size_t count, const float* parameters);
  static void tanh(const void* x, void* y, size_t count, const float* parameters);
  static void sigmoid(const void* x, void* y, size_t count, const float* parameters);
  static void swish(const void* x, void* y, size_t count, const float* parameters);  // [alpha]
  static void gelu(const void* x, void* y, size_t count, const float* parameters);
  static void gelu_tanh(const void* x, void* y, size_t count, const float* parameters);
  static void hard_sigmoid(const void* x, void* y, size_t count, const float* parameters);  // [alpha, beta]
  static void hard_swish(const void* x, void* y, size_t count, const float* parameters);

  // BinaryRows over f32.
  static void add(const void* a, size_t a_step, const void* b, size_t b_step, void* y, size_t count);
  static void subtract(const void* a, size_t a_step, const void* b, size_t b_step, void* y, size_t count);
  static void multiply(const void* a, size_t a_step, const void* b, size_t b_step, void* y, size_t count);
  static void divide(const void* a, size_t a_step, const void* b, size_t b_step, void* y, size_t count);
  // Takes `a` where either is NaN.
  static void larger(const void* a, size_t a_step, const void* b, size_t b_step, void* y, size_t count);

  // Over one row; `y` may be `x`.
  static float sum(const float* x, size_t count);
  static void softmax(const float* x, float* y, size_t count);
  // Of x * scale + mask, where `mask` may be null. False if the result is NaN.
  static bool masked_softmax(const float* x, float scale, const float* mask, float* y, size_t count);
  // `bias` may be null. Also gives the row's mean and the inverse of its deviation.
  static void layer_norm(const float* x, const float* scale, const float* bias, float epsilon, float* y,
                         size_t count, float* statistics);

  static void gemm_block(const GemmBlock& block);
  static void depthwise(const DepthwiseRow& row);
  // The bits of each row's largest magnitude, which order as the numbers do, with NaN above infinity. A row
  // has at least one vector.
  static void magnitudes(const float* x, int64_t rows, int64_t columns, int32_t* largest);
  // Three rows of taps to six of points. `count` is a multiple of the lanes.
  static void winograd_filter(const float* taps, int64_t tap_stride, float* points, int64_t point_stride,
                              int64_t count);
  static void winograd_input(const WinogradTile& tile);
  static void winograd_output(const WinogradTile& tile);

  // Lowers range[0] and raises range[1] until they hold every number of `x`.
  static void widen_range(const float* x, size_t count, float* range);
  static void quantize(const float* x, float scale, const ByteCode& code, uint8_t* y, size_t count);
  static void dequantize(const uint8_t* x, float scale, const ByteCode& code, float* y, size_t count);
  static void decode_rows(const ByteRows& given);
  static void sum_row_terms(const IntegerPanel& block);
  // These write i32, f32 and bytes.
  static void integer_panel(const IntegerPanel& block);
  static void rescaled_panel(const IntegerPanel& block);
  static void requantized_panel(const IntegerPanel& block);
  static void integer_depthwise(const IntegerDepthwise& given);

  // f32 lanes in a vector.
  static int lanes();
};

template <class Pick>
auto pick_simd([[maybe_unused]] Isa isa, Pick pick) {
#if WHITTLE_HAS_AVX512
  if (isa == Isa::avx512) return pick(Simd<Isa::avx512>{});
#endif
#if WHITTLE_HAS_AVX2 && WHITTLE_HAS_BASELINE
  if (isa == Isa::avx2) return pick(Simd<Isa::avx2>{});
#endif
  return pick(Simd<WHITTLE_HAS_BASELINE ? Isa::baseline : WHITTLE_HAS_AVX2 ? Isa::avx2 : Isa::avx512>{});
}

}  // namespace whittle

// A pointer to a kernel for this instruction set. Names the kernel of every set that is built in.
#define WHITTLE_SIMD(isa, kernel) ::whittle::pick_simd(isa, [](auto simd) { return &decltype(simd)::kernel; })
