// The walk over a left operand's rows that both tiles of 8-bit products copy them with.
#pragma once

#include "base/basics.hpp"
#include "kernels/simd/integer_gemm.hpp"

namespace whittle {
namespace {  // NOLINT(cert-dcl59-cpp, google-build-namespaces): compiled once for each instruction set

// `convert` takes `Width` bytes at a time, and does to each what this function does to the last few.
template <class Element, int64_t Width, class Convert>
WHITTLE_INLINE void copy_runs(const ByteRows rows, Convert convert) {
  for (int64_t row = 0; row < rows.rows; ++row) {
    Element* to = static_cast<Element*>(rows.to) + row * rows.to_stride;
    for (int64_t run = 0; run < rows.run_count; ++run, to += rows.run_length) {
      const uint8_t* from = rows.from + row * rows.from_stride + rows.runs[run];
      const int64_t in_vectors = min(rows.run_length, rows.end - from - Width + 1);
      int64_t at = 0;
      for (; at < in_vectors; at += Width) convert(from + at, to + at);
      for (; at < rows.run_length; ++at)
        to[at] = static_cast<Element>((from[at] ^ rows.code.flip) - rows.code.zero);
    }
    __builtin_memset(to, 0, 8);
  }
}

}  // namespace
}  // namespace whittle
