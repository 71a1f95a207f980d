#define ONCE *seed = *seed * 31 + 7;
#define TEN(step) step step step step step step step step step step

/* Some thousands of bytes of code. */
__attribute__((noinline)) int stir(volatile int* seed) {
  TEN(TEN(ONCE ONCE ONCE ONCE))
  return *seed;
}
