#include <stdio.h>

static const char manual[20000] = "greet NAME";
static void usage(void) { puts(manual); }

int main(int argc, char** argv) {
  if (argc == 2)
    printf("Hello, %s\n", argv[1]);
  else
    usage();
  return 0;
}
