#include <immintrin.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const float table_sse2[30000] = {1, 2}, table_avx2[30000] = {3, 4};

static float twice_sse2(int x) { return _mm_cvtss_f32(_mm_add_ss(_mm_set_ss(x), _mm_set_ss(x))); }
__attribute__((target("avx2"))) static float twice_avx2(int x) {
  return _mm256_cvtss_f32(_mm256_set1_ps(2.f * x));
}
static float look_sse2(int x) { return _mm_cvtss_f32(_mm_loadu_ps(table_sse2 + x)); }
__attribute__((target("avx2"))) static float look_avx2(int x) {
  return _mm256_cvtss_f32(_mm256_loadu_ps(table_avx2 + x));
}

int main(int argc, char** argv) {
  const int wide = __builtin_cpu_supports("avx2");
  float (*const layers[])(int) = {wide ? twice_avx2 : twice_sse2, wide ? look_avx2 : look_sse2};
  return printf("%g\n", layers[strcmp(argv[1], "twice") != 0](atoi(argv[argc - 1]))) < 0;
}
