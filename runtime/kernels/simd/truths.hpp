// Masks of f32 lanes, from and to tensors of bool.
#pragma once

#include "kernels/simd/vectors.hpp"

namespace whittle {
namespace {

using Truths = hn::Mask<decltype(kF32)>;
constexpr hn::Rebind<uint8_t, decltype(kI32)> kLaneBytes;

WHITTLE_INLINE Truths load_truths(const uint8_t* from) {
  return hn::RebindMask(kF32, hn::PromoteTo(kI32, hn::LoadU(kLaneBytes, from)) > hn::Zero(kI32));
}

WHITTLE_INLINE void store(Truths truths, uint8_t* to) {
  const auto ones = hn::IfThenElseZero(hn::RebindMask(kI32, truths), hn::Set(kI32, 1));
  hn::StoreU(hn::DemoteTo(kLaneBytes, ones), kLaneBytes, to);
}

[[gnu::noinline]] void store_some(Truths truths, uint8_t* to, size_t count) {
  uint8_t lanes[kLanes];
  store(truths, lanes);
  copy_bytes(to, lanes, count);
}

}  // namespace
}  // namespace whittle
