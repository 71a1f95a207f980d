// The RowKernels that have many constants, and that most models do without. They are compiled apart from
// all_families.cpp, because the linker keeps either all of a file's vector constants or none.
#include "kernels/simd/math.hpp"
#include "kernels/simd/row_loop.hpp"

namespace whittle {
namespace {

using Exact = float (*)(float x, float parameter);

[[gnu::noinline]] Floats mend_lanes(Floats y, Floats x, float low, float high, Exact exact, float parameter) {
  float inputs[kLanes];
  float results[kLanes];
  store(x, inputs);
  store(y, results);
  for (int lane = 0; lane < kLanes; ++lane) {
    if (!(inputs[lane] >= low && inputs[lane] <= high)) results[lane] = exact(inputs[lane], parameter);
  }
  return load(results);
}

// `y` comes from a formula that holds for `x` in [low, high]. The C library does any other lanes.
WHITTLE_INLINE Floats mended(Floats y, Floats x, float low, float high, Exact exact, float parameter = 0) {
  const bool within = hn::AllTrue(kF32, hn::And(x >= splat(low), x <= splat(high)));
  return __builtin_expect(within, 1) ? y : mend_lanes(y, x, low, high, exact, parameter);
}

float exact_log(float x, float /*unused*/) { return __builtin_logf(x); }
float exact_sin(float x, float /*unused*/) { return __builtin_sinf(x); }
float exact_cos(float x, float /*unused*/) { return __builtin_cosf(x); }

// Squares and cubes avoid pow(), since exported normalizations square and the tanh form of Gelu cubes.
float exact_power(float x, float exponent) {
  return exponent == 2 ? x * x : exponent == 3 ? x * x * x : __builtin_powf(x, exponent);
}

}  // namespace

WHITTLE_UNARY(erf, erf_of(x))
WHITTLE_UNARY(tanh, tanh_of(x))
WHITTLE_UNARY(softplus, softplus_of(x))
WHITTLE_UNARY(mish, mish_of(x))
WHITTLE_UNARY(log, mended(log_of(x), x, __FLT_MIN__, __FLT_MAX__, exact_log))
WHITTLE_UNARY(sin, mended(sine_of(x, 0), x, -kLargestAngle, kLargestAngle, exact_sin))
WHITTLE_UNARY(cos, mended(sine_of(x, 0.5F), x, -kLargestAngle, kLargestAngle, exact_cos))

// One exponent for the whole row has vector code, except where people expect an exact result: a whole power,
// as 3^4, and the like.
template <Isa Target>
void RowKernels<Target>::power(const void* a, size_t a_step, const void* b, size_t b_step, void* y,
                               size_t count) {
  if (count == 0) return;
  const auto* exponents = static_cast<const float*>(b);
  const float parameters[] = {*exponents, 0};
  const float exponent = a_step == 1 && b_step == 0 ? *exponents : 0;
  if (exponent == 2 || exponent == 3) {
    map_row(a, y, count, parameters, [](Floats x, Floats times, Floats /*unused*/) {
      return x * x * hn::IfThenElse(times == splat(3), x, splat(1));
    });
  } else if (exponent == 0.5F) {
    map_row(a, y, count, parameters, [](Floats x, Floats /*half*/, Floats /*unused*/) {
      return hn::IfThenElse(x == splat(-kInfinity), splat(kInfinity), hn::Sqrt(x) + splat(0));
    });
  } else if (__builtin_fabsf(exponent) < kLargestExponent &&
             exponent != static_cast<float>(static_cast<int>(exponent))) {
    map_row(a, y, count, parameters, [](Floats x, Floats times, Floats /*unused*/) {
      return mended(power_of(x, times), x, 1 / kLargestBase, kLargestBase, exact_power, hn::GetLane(times));
    });
  } else {
    for (size_t i = 0; i < count; ++i)
      static_cast<float*>(y)[i] =
          exact_power(static_cast<const float*>(a)[i * a_step], exponents[i * b_step]);
  }
}

template void RowKernels<kTarget>::erf(const void*, void*, size_t, const float*);
template void RowKernels<kTarget>::tanh(const void*, void*, size_t, const float*);
template void RowKernels<kTarget>::softplus(const void*, void*, size_t, const float*);
template void RowKernels<kTarget>::mish(const void*, void*, size_t, const float*);
template void RowKernels<kTarget>::log(const void*, void*, size_t, const float*);
template void RowKernels<kTarget>::sin(const void*, void*, size_t, const float*);
template void RowKernels<kTarget>::cos(const void*, void*, size_t, const float*);
template void RowKernels<kTarget>::power(const void*, size_t, const void*, size_t, void*, size_t);

}  // namespace whittle
