// The families are compiled together, once for each instruction set, because Highway's headers take seconds
// to compile.
#include "kernels/simd/attention.cpp"
#include "kernels/simd/compact.cpp"
#include "kernels/simd/depthwise.cpp"
#include "kernels/simd/gemm.cpp"
#include "kernels/simd/integer_depthwise.cpp"
#include "kernels/simd/integer_gemm.cpp"
#include "kernels/simd/normalize.cpp"
#include "kernels/simd/quantize.cpp"
#include "kernels/simd/rows.cpp"
#include "kernels/simd/winograd.cpp"
#include "kernels/simd/winograd_line.cpp"
