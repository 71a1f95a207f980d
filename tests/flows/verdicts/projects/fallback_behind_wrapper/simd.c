__attribute__((target("avx2"))) static int sum_avx2(const char* text) {
  return *text ? *text + sum_avx2(text + 1) : 0;
}

int simd_can_sum(void) { return __builtin_cpu_supports("avx2"); }
int simd_sum(const char* text) { return sum_avx2(text); }
