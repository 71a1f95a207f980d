// What the fuse_attention pass and its operator agree on. Exporters spell attention in several ways, and each
// has a gate, which the pass records.
#pragma once

#include <cc/gates.hpp>
#include <cstdint>

#include CC_DOMAIN(ops_fused_attention)

namespace whittle {

// kCondition is that of a Where, which replaces some of the scaled scores by one number. kFactor scales the
// scores in place of a constant.
enum AttentionOperand : uint8_t { kQuery, kKey, kValue, kMask, kOperands, kCondition = kOperands, kFactor };

inline constexpr bool kConditions = CC_KEPT(ops_fused_attention, "FusedAttention.where");
inline constexpr bool kFactors = CC_KEPT(ops_fused_attention, "FusedAttention.factor");
// A row that is masked whole gives zeros in place of NaN.
inline constexpr bool kGuards = CC_KEPT(ops_fused_attention, "FusedAttention.guard");
// The queries and keys are scaled before their product.
inline constexpr bool kScales = CC_KEPT(ops_fused_attention, "FusedAttention.scales");
// The graph does not prove that the shapes are those of attention, so a run may have to go step by step.
inline constexpr bool kSteps = CC_KEPT(ops_fused_attention, "FusedAttention.steps");

}  // namespace whittle
