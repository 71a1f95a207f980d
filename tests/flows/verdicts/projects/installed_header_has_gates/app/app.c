#include <words.h>

static const char manual[20000] = "app NAME";
static void usage(void) { puts(manual); }

int main(int argc, char** argv) {
  if (argc != 2) return usage(), 0;
  words_line("Hello");
  words_greet(argv[1]);
  return 0;
}
