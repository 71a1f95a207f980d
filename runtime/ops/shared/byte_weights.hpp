// Constant 8-bit weights, packed together with their zero points.
#pragma once

#include "ops/framework/setup.hpp"

namespace whittle {

// The layout of packed weights. A positive number is a general convolution's count of groups. A depthwise
// convolution's is kByteDepthwise times its dilation along a line.
enum BytePacking : int8_t { kByteMatrix = 0, kByteDirections = -2, kByteDepthwise = -3 };

// Like Setup::pack_once(), into `size` bytes, for a layout that includes the zero points. Consumes both
// inputs.
Status pack_bytes_once(const Setup& op, size_t weights, size_t zero_points, int64_t layout, int64_t size,
                       FunctionRef<Status(int8_t*)> pack, const int8_t*& packed);

}  // namespace whittle
