/* Prints the GFLOP/s of a loop of independent multiply-adds: the most that one core can do. */
#include <stdio.h>
#include <time.h>

#if defined(__AVX512F__)
enum { kLanes = 16 };
#elif defined(__AVX__)
enum { kLanes = 8 };
#else
enum { kLanes = 4 };
#endif

/* Twelve chains hide the latency of two multiply-add units and still fit in sixteen registers. */
enum { kChains = 12, kSteps = 2000000, kTrials = 40 };

typedef float vector __attribute__((vector_size(kLanes * sizeof(float))));

static volatile float opaque = 0.5F;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static double trial(void) {
  const vector zero = {0};
  const vector factor = zero + opaque;
  vector sums[kChains];
  for (int chain = 0; chain < kChains; ++chain) sums[chain] = zero + opaque;

  const double start = now();
  for (int step = 0; step < kSteps; ++step) {
#pragma GCC unroll 12
    for (int chain = 0; chain < kChains; ++chain) sums[chain] = sums[chain] * factor + factor;
  }
  for (int chain = 0; chain < kChains; ++chain) {
    for (int lane = 0; lane < kLanes; ++lane) opaque = sums[chain][lane] / 2;
  }
  return 2e-9 * kLanes * kChains * kSteps / (now() - start);
}

int main(void) {
  double best = 0;
  for (int count = 0; count < kTrials; ++count) {
    const double rate = trial();
    if (rate > best) best = rate;
  }
  printf("%.1f\n", best);
  return 0;
}
