/* float_modes MODEL: loads and runs a model of one float input under each floating-point mode that a host may
 * choose. Writes the bytes of the first output each time, and fails if the library changed the mode. The
 * input is the floats on the standard input. */
#define _GNU_SOURCE
#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>
#include <whittle/whittle.h>

#if defined(__x86_64__)
/* Flush to zero, and denormals are zero. */
static const unsigned long kFlush = 0x8040;
static unsigned long get_control(void) { return __builtin_ia32_stmxcsr(); }
static void set_control(unsigned long bits) { __builtin_ia32_ldmxcsr(bits); }
#else
/* Flush to zero, for halves too, default NaNs, and the other format of halves. */
static const unsigned long kFlush = 1 << 24 | 1 << 19 | 1 << 25 | 1 << 26;
static unsigned long get_control(void) {
  unsigned long bits;
  __asm__ volatile("mrs %0, fpcr" : "=r"(bits));
  return bits;
}
static void set_control(unsigned long bits) { __asm__ volatile("msr fpcr, %0" ::"r"(bits)); }
#endif

static void check(whittle_error* error) {
  if (error == NULL) return;
  fprintf(stderr, "%s\n", whittle_error_message(error));
  exit(1);
}

static int keeps_subnormals(void) {
  volatile float tiny = 1e-39F;
  return tiny * 2 != 0;
}

int main(int argc, char** argv) {
  static float x[1 << 20];
  const int64_t count = (int64_t)fread(x, sizeof(float), sizeof x / sizeof(float), stdin);
  const int roundings[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO, FE_TONEAREST, FE_TONEAREST};
  const char* options[] = {"threads=3", NULL};
  if (argc != 2) return 2;
  /* Merely linking the library must not change the mode. */
  if (!keeps_subnormals()) return 3;
  for (int mode = 0; mode < 6; ++mode) {
    fesetenv(FE_DFL_ENV);
    fesetround(roundings[mode]);
    if (mode == 4) feenableexcept(FE_ALL_EXCEPT);
    if (mode == 5) set_control(get_control() | kFlush);
    const unsigned long control = get_control();
    const int traps = fegetexcept();

    whittle_session* session = NULL;
    whittle_value* input = NULL;
    whittle_value* output = NULL;
    check(whittle_session_open(argv[1], options, &session));
    check(whittle_tensor_wrap(WHITTLE_FLOAT32, &count, 1, x, count * sizeof(float), &input));
    check(whittle_session_run(session, (const whittle_value*[]){input}, 1, &output, 1));
    if (get_control() != control || fegetround() != roundings[mode] || fegetexcept() != traps) return 4;
    if (fetestexcept(FE_ALL_EXCEPT) != 0) return 5;
    fwrite(whittle_tensor_data(output), 1, whittle_tensor_size(output), stdout);
    whittle_value_free(output);
    whittle_value_free(input);
    whittle_session_free(session);
  }
  return 0;
}
