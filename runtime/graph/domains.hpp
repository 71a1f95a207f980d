// The domains that operators belong to. Each has its own names and its own opsets.
#pragma once

#include <cstdint>

namespace whittle {

// `other` is any domain that is not implemented, and `internal` holds the operators that only passes make.
enum class Domain : uint8_t { onnx, ml, preview, training, microsoft, other, internal };

// The names that files use, in the order above. The default domain may also be left empty.
inline constexpr char kDomainNames[] =
    "ai.onnx\0ai.onnx.ml\0ai.onnx.preview\0ai.onnx.preview.training\0com.microsoft\0";

inline constexpr int kLatestOpset = 27;
inline constexpr uint8_t kLatestOpsets[] = {kLatestOpset, 5, 1, 1, 1, 1, kLatestOpset};
static_assert(sizeof(kLatestOpsets) == static_cast<int>(Domain::internal) + 1);

}  // namespace whittle
