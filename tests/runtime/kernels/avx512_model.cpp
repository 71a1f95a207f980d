// What the instructions of AVX-512 and VNNI do, lane by lane, for without_avx512.py. Each function has the
// name and the parameters of one of LLVM's intrinsics.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "platform/cpu.hpp"

uint32_t whittle::platform::cpu_features() { return bit_of(CpuFeature::dotprod) - 1; }

namespace {

template <class T, int Bytes = 64>
struct Lanes {
  using Vector [[gnu::vector_size(Bytes)]] = T;
};
template <class T, int Bytes = 64>
using Vector = typename Lanes<T, Bytes>::Vector;
using Floats = Vector<float>;
using Words = Vector<int32_t>;
using Shorts = Vector<int16_t>;

template <class T, int Bytes = 64, class Lane>
Vector<T, Bytes> each(Lane lane) {
  Vector<T, Bytes> result = {};
  for (int i = 0; i < Bytes / static_cast<int>(sizeof(T)); ++i) result[i] = static_cast<T>(lane(i));
  return result;
}

template <class T>
T saturated(int value) {
  return static_cast<T>(std::clamp<int>(value, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
}

// Each 16 bytes of the result have that part of `a`, and then that of `b`.
template <class T, class Wide>
Vector<T> pack(Wide a, Wide b) {
  constexpr int kHalf = 8 / sizeof(T);
  return each<T>(
      [&](int i) { return saturated<T>((i / kHalf % 2 == 0 ? a : b)[i / (2 * kHalf) * kHalf + i % kHalf]); });
}

template <int Bytes>
Vector<int32_t, Bytes> dots(Vector<int32_t, Bytes> sums, Vector<int32_t, Bytes> a, Vector<int32_t, Bytes> b) {
  return each<int32_t, Bytes>([&](int i) {
    int64_t sum = sums[i];
    for (int shift = 0; shift < 32; shift += 8)
      sum += int64_t{static_cast<uint8_t>(a[i] >> shift)} * static_cast<int8_t>(b[i] >> shift);
    return sum;
  });
}

Words to_words(Floats x, Words rest, uint16_t mask, float (*round)(float)) {
  return each<int32_t>([&](int i) {
    if ((mask >> i & 1) == 0) return rest[i];
    return std::abs(x[i]) < 0x1p31F ? static_cast<int32_t>(round(x[i])) : INT32_MIN;
  });
}

}  // namespace

extern "C" {

Floats model_max_ps_512(Floats a, Floats b, int /*rounding*/) { return a > b ? a : b; }
Floats model_min_ps_512(Floats a, Floats b, int /*rounding*/) { return a < b ? a : b; }

Words model_mask_cvtps2dq_512(Floats x, Words rest, uint16_t mask, int /*rounding*/) {
  return to_words(x, rest, mask, nearbyintf);
}
Words model_mask_cvttps2dq_512(Floats x, Words rest, uint16_t mask, int /*rounding*/) {
  return to_words(x, rest, mask, truncf);
}
Vector<int16_t, 32> model_mask_vcvtps2ph_512(Floats x, int /*rounding*/, Vector<int16_t, 32> rest,
                                             uint16_t mask) {
  return each<int16_t, 32>([&](int i) {
    return (mask >> i & 1) != 0 ? __builtin_bit_cast(int16_t, static_cast<_Float16>(x[i])) : rest[i];
  });
}

// Each bit of `classes` stands for one kind of number.
uint16_t model_fpclass_ps_512(Floats x, int classes) {
  uint16_t mask = 0;
  for (int i = 0; i < 16; ++i) {
    const float value = x[i];
    const bool negative = std::signbit(value);
    const bool quiet = (__builtin_bit_cast(int32_t, value) & 0x400000) != 0;
    int kinds = (std::fpclassify(value) == FP_SUBNORMAL ? 32 : 0) | (negative ? 64 : 0);
    if (value == 0) kinds = negative ? 4 : 2;
    if (std::isinf(value)) kinds = negative ? 16 : 8;
    if (std::isnan(value)) kinds = quiet ? 1 : 128;
    if ((kinds & classes) != 0) mask |= 1 << i;
  }
  return mask;
}

Floats model_permvar_sf_512(Floats x, Words index) {
  return each<float>([&](int i) { return x[index[i] & 15]; });
}
Words model_permvar_si_512(Words x, Words index) {
  return each<int32_t>([&](int i) { return x[index[i] & 15]; });
}
Vector<int64_t> model_permvar_di_512(Vector<int64_t> x, Vector<int64_t> index) {
  return each<int64_t>([&](int i) { return x[index[i] & 7]; });
}
Shorts model_vpermi2var_hi_512(Shorts a, Shorts index, Shorts b) {
  return each<int16_t>([&](int i) { return ((index[i] & 32) == 0 ? a : b)[index[i] & 31]; });
}

// Bit 4a + 2b + c of `table` is the result for those three bits.
Words model_pternlog_d_512(Words a, Words b, Words c, int table) {
  Words result = {};
  for (int row = 0; row < 8; ++row) {
    if ((table >> row & 1) != 0)
      result |= ((row & 4) != 0 ? a : ~a) & ((row & 2) != 0 ? b : ~b) & ((row & 1) != 0 ? c : ~c);
  }
  return result;
}

Shorts model_packssdw_512(Words a, Words b) { return pack<int16_t>(a, b); }
Vector<uint16_t> model_packusdw_512(Words a, Words b) { return pack<uint16_t>(a, b); }
Vector<int8_t> model_packsswb_512(Shorts a, Shorts b) { return pack<int8_t>(a, b); }
Vector<uint8_t> model_packuswb_512(Shorts a, Shorts b) { return pack<uint8_t>(a, b); }

Words model_pmaddw_d_512(Shorts a, Shorts b) {
  return each<int32_t>(
      [&](int i) { return int64_t{a[2 * i]} * b[2 * i] + int64_t{a[2 * i + 1]} * b[2 * i + 1]; });
}
Shorts model_pmaddubs_w_512(Vector<uint8_t> a, Vector<int8_t> b) {
  return each<int16_t>(
      [&](int i) { return saturated<int16_t>(a[2 * i] * b[2 * i] + a[2 * i + 1] * b[2 * i + 1]); });
}
Words model_vpdpbusd_512(Words sums, Words a, Words b) { return dots<64>(sums, a, b); }
Vector<int32_t, 32> model_vpdpbusd_256(Vector<int32_t, 32> sums, Vector<int32_t, 32> a,
                                       Vector<int32_t, 32> b) {
  return dots<32>(sums, a, b);
}

}  // extern "C"
