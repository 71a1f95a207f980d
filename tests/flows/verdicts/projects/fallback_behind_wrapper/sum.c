#include <stdio.h>

int simd_can_sum(void);
int simd_sum(const char* text);

static int plain_sum(const char* text) { return *text ? *text + plain_sum(text + 1) : 0; }
static const char manual[20000] = "sum TEXT";
static void usage(void) { puts(manual); }
static int (*sum)(const char*);
static void choose(void) { sum = simd_can_sum() ? simd_sum : plain_sum; }

int main(int argc, char** argv) {
  choose();
  if (argc == 2)
    printf("%d\n", sum(argv[1]));
  else
    usage();
  return 0;
}
