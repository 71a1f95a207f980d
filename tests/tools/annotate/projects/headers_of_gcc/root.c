#include <omp.h>
#include <quadmath.h>
#include <stdio.h>

static const char manual[20000] = "root NUMBER";
static void usage(void) { puts(manual); }

int main(int argc, char** argv) {
  if (argc == 2)
    printf("%g on %d thread\n", (double)sqrtq(strtoflt128(argv[1], NULL)), omp_get_num_threads());
  else
    usage();
  return 0;
}
