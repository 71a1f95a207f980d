#include <stdio.h>

static const char manual[20000] = "greet NAME";
static void usage(void) { puts(manual); }

int main(int argc, char** argv) {
  if (argc != 2) return usage(), 0;
  fprintf(stderr, "%s: greeting\n", &__FILE__[ROOT_LENGTH]);
  return printf("Hello, %s\n", argv[1]) < 0;
}
