// One row against each of many vectors. Classical models have too few vectors, or too small a package, for
// the packed products of gemm.hpp.
#pragma once

#include "base/basics.hpp"

namespace whittle {

enum class Pairing : uint8_t { dot_product, squared_distance };

// `vectors` holds one row of `width` elements for each of the results.
template <Pairing Kind, class T>
void pair_with_each(const T* row, const T* vectors, size_t width, Span<T> results);

}  // namespace whittle
