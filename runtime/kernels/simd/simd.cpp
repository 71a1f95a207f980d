// The one translation unit of an instruction set: Highway's headers take seconds to compile.
#include "kernels/simd/depthwise_inl.hpp"
#include "kernels/simd/gemm_inl.hpp"
#include "kernels/simd/integer_depthwise_inl.hpp"
#include "kernels/simd/integer_gemm_inl.hpp"
#include "kernels/simd/normalize_inl.hpp"
#include "kernels/simd/quantize_inl.hpp"
#include "kernels/simd/rows_inl.hpp"
#include "kernels/simd/winograd_inl.hpp"

namespace whittle {

template <Isa Target>
int Simd<Target>::lanes() {
  return kLanes;
}

template struct Simd<kTarget>;

}  // namespace whittle
