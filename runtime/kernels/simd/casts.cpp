#include "kernels/simd/casts.hpp"

#include "kernels/simd/truths.hpp"

namespace whittle {
namespace {

// `convert` reads kLanes elements and writes as many.
template <class From, class To, class Convert>
WHITTLE_INLINE void cast_row(const void* x, void* y, size_t count, Convert convert) {
  const auto* from = static_cast<const From*>(x);
  auto* to = static_cast<To*>(y);
  for (; count >= kLanes; count -= kLanes, from += kLanes, to += kLanes) convert(from, to);
  if (count == 0) return;
  From rest[kLanes] = {};
  To results[kLanes];
  copy_bytes(rest, from, count * sizeof(From));
  convert(rest, results);
  copy_bytes(to, results, count * sizeof(To));
}

// Highway's conversion stops at the ends of the range, and leaves the result for NaN open.
WHITTLE_INLINE hn::Vec<decltype(kI32)> truncated(Floats value) {
  return hn::ConvertTo(kI32, hn::IfThenZeroElse(hn::IsNaN(value), value));
}

}  // namespace

template <Isa Target>
void CastKernels<Target>::from_i32(const void* x, void* y, size_t count, const float* /*parameters*/) {
  cast_row<int32_t, float>(x, y, count, [](const int32_t* from, float* to) {
    store(hn::ConvertTo(kF32, hn::LoadU(kI32, from)), to);
  });
}

// Few sets have a vector instruction for this.
template <Isa Target>
void CastKernels<Target>::from_i64(const void* x, void* y, size_t count, const float* /*parameters*/) {
  for (size_t i = 0; i < count; ++i)
    static_cast<float*>(y)[i] = static_cast<float>(static_cast<const int64_t*>(x)[i]);
}

template <Isa Target>
void CastKernels<Target>::from_u8(const void* x, void* y, size_t count, const float* /*parameters*/) {
  cast_row<uint8_t, float>(x, y, count, [](const uint8_t* from, float* to) {
    store(hn::ConvertTo(kF32, hn::PromoteTo(kI32, hn::LoadU(kLaneBytes, from))), to);
  });
}

template <Isa Target>
void CastKernels<Target>::to_i32(const void* x, void* y, size_t count, const float* /*parameters*/) {
  cast_row<float, int32_t>(
      x, y, count, [](const float* from, int32_t* to) { hn::StoreU(truncated(load(from)), kI32, to); });
}

template <Isa Target>
void CastKernels<Target>::to_u8(const void* x, void* y, size_t count, const float* /*parameters*/) {
  cast_row<float, uint8_t>(x, y, count, [](const float* from, uint8_t* to) {
    hn::StoreU(hn::DemoteTo(kLaneBytes, truncated(load(from)) & hn::Set(kI32, 0xff)), kLaneBytes, to);
  });
}

template <Isa Target>
void CastKernels<Target>::to_bool(const void* x, void* y, size_t count, const float* /*parameters*/) {
  cast_row<float, uint8_t>(
      x, y, count, [](const float* from, uint8_t* to) { store(hn::Not(load(from) == splat(0)), to); });
}

template struct CastKernels<kTarget>;

}  // namespace whittle
