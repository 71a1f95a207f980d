// The families that gain from instructions which multiply bytes. They are compiled for every instruction set,
// and are all that a set which extends another has of its own.
#include "kernels/simd/compact_chunks.cpp"
#include "kernels/simd/integer_depthwise.cpp"
#include "kernels/simd/integer_dots.cpp"
